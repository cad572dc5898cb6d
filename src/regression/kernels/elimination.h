// The LDL' factorisation of the local rows, and the matching entries of its inverse.
#pragma once

#include <algorithm>
#include <vector>

#include "numeric/lane_algebra.h"
#include "numeric/lane_math.h"
#include "regression/kernels/kernels.h"

namespace elbo::ELBO_TARGET {

// Calls visit(own, theirs) with the places of each crossed entry of `effect` in its own row and in
// the row of `ancestor`.
template <class Visit>
ELBO_INLINE void match_crossed(const EffectTree& tree, Index effect, Index ancestor, Visit visit) {
  Index theirs = tree.crossed_start[ancestor];
  for (Index own = tree.crossed_start[effect]; own < tree.crossed_start[effect + 1]; ++own) {
    while (tree.crossed_column[theirs] != tree.crossed_column[own]) ++theirs;
    visit(own, theirs);
  }
}

// Σ log(values), which must be positive.
inline double sum_of_logs(const std::vector<double>& values) {
  Lanes total = 0.0;
  for (Index i = 0; i < count(values); i += kLanes) {
    Batch some;
    some.fill(1);
    std::copy_n(values.begin() + i, std::min(kLanes, count(values) - i), some.begin());
    const Lanes lanes = Lanes::load(some.data());
    total += select(0.0 < lanes, log(lanes), kNaN);
  }
  return sum(total);
}

inline std::vector<double> chain_with_prior(const EffectTree& tree, const EffectRows& sums,
                                            const Layout& layout, const Theta& theta) {
  const Index width = layout.chain_width;
  std::vector<double> chain = sums.chain;
  for (Index r = 0; r < tree.size(); ++r) {
    const Index at = tree.position[r];
    const double* prior = &theta.chain_precision[at * width + at];
    double* row = &chain[r * width];
    for (Index a = 0; a < width - at; ++a) row[a] = theta.site_scale * row[a] + prior[a];
  }
  return chain;
}

inline EffectRows add_prior(const EffectTree& tree, const EffectRows& sums, const Layout& layout,
                            const Theta& theta) {
  EffectRows rows;
  rows.chain = chain_with_prior(tree, sums, layout, theta);
  rows.tail = sums.tail;
  rows.crossed = sums.crossed;
  if (theta.site_scale == 1) return rows;
  set_scaled(rows.tail.data(), theta.site_scale, rows.tail.data(), count(rows.tail));
  for (double& entry : rows.crossed) entry *= theta.site_scale;
  return rows;
}

// Subtracts row' row / pivot from the chain entries of the effect's ancestors. Calls
// rest(ancestor, share) for whatever else must lose that share of the effect's row.
template <class Rest>
ELBO_INLINE void update_ancestor_chains(const EffectTree& tree, Index r, Index width,
                                        std::vector<double>& chains, Rest rest) {
  const Index length = width - tree.position[r];
  const double* chain = &chains[r * width];
  for (Index a = 1, t = tree.parent[r]; a < length; ++a, t = tree.parent[t]) {
    const double share = chain[a] / chain[0];
    for (Index b = a; b < length; ++b) chains[t * width + b - a] -= share * chain[b];
    rest(t, share);
  }
}

ELBO_INLINE void update_ancestors(const EffectTree& tree, Index r, const Layout& layout,
                                  EffectRows& rows) {
  update_ancestor_chains(tree, r, layout.chain_width, rows.chain, [&](Index t, double share) {
    add_scaled(&rows.tail[t * layout.tail], -share, &rows.tail[r * layout.tail], layout.tail);
    match_crossed(tree, r, t, [&](Index own, Index theirs) {
      rows.crossed[theirs] -= share * rows.crossed[own];
    });
  });
}

// The same for the rows of the crossed effects.
ELBO_INLINE void update_crossed(const EffectTree& tree, Index r, double inverse_pivot,
                                const Layout& layout, const EffectRows& rows, GlobalRows& globals) {
  const Index end = tree.crossed_start[r + 1];
  for (Index a = tree.crossed_start[r]; a < end; ++a) {
    const double share = rows.crossed[a] * inverse_pivot;
    const Index column = tree.crossed_column[a];
    add_scaled(&globals.tail[column * layout.tail], -share, &rows.tail[r * layout.tail],
               layout.tail);
    double* target = &globals.crossed[column * layout.band_step];
    for (Index b = a; b < end && tree.crossed_column[b] < column + layout.band; ++b)
      target[tree.crossed_column[b]] -= share * rows.crossed[b];
  }
}

inline LocalFactor eliminate(const EffectTree& tree, const EffectRows& sums, const Layout& layout,
                             const Theta& theta, GlobalRows* globals) {
  const Index width = layout.chain_width;
  const Index tail = layout.tail;
  LocalFactor factor{add_prior(tree, sums, layout, theta), std::vector<double>(tree.size()),
                     std::vector<double>(tree.size())};
  EffectRows& rows = factor.slopes;
  std::vector<double> negated(std::min(kBlockRows, tree.size()) * tail);
  for (Index first = 0; first < tree.size(); first += kBlockRows) {
    const Index size = std::min(kBlockRows, tree.size() - first);
    for (Index r = first; r < first + size; ++r) {
      const double pivot = rows.chain[r * width];
      const double inverse = 1 / pivot;
      update_ancestors(tree, r, layout, rows);
      if (globals != nullptr) update_crossed(tree, r, inverse, layout, rows, *globals);

      double* own_tail = &rows.tail[r * tail];
      factor.precision[r] = pivot;
      factor.centre[r] = own_tail[layout.coefficients] * inverse;
      factor.square += own_tail[layout.coefficients] * factor.centre[r] / 2;
      set_scaled(&negated[(r - first) * tail], -1, own_tail, tail);
      set_scaled(own_tail, inverse, own_tail, tail);
      own_tail[layout.coefficients] = 0;
      for (Index a = 1; a < width - tree.position[r]; ++a) rows.chain[r * width + a] *= inverse;
      for (Index a = tree.crossed_start[r]; a < tree.crossed_start[r + 1]; ++a) {
        rows.crossed[a] *= inverse;
      }
    }
    if (globals != nullptr) {
      add_product(&globals->tail[layout.crossed_effects * tail],
                  {&rows.tail[first * tail], 1, tail}, negated.data(), padded(layout.coefficients),
                  size, tail, Fill::kUpperTriangle);
    }
  }
  factor.log_root_precision = sum_of_logs(factor.precision) / 2;
  return factor;
}

// Puts the sparse effects' regression on the globals in their place, which leaves their residuals.
inline void substitute_sparse(const EffectTree& tree, const LocalFactor& factor,
                              const Layout& layout, const GlobalRows& globals,
                              std::vector<double>& tails, std::vector<double>& centres) {
  const Index tail = layout.tail;
  tails = factor.slopes.tail;
  centres = factor.centre;
  for (Index r = 0; r < tree.size(); ++r) {
    for (Index k = 0; k < tail; k += kLanes) {
      Lanes total = Lanes::load(&tails[r * tail + k]);
      for (Index c = tree.crossed_start[r]; c < tree.crossed_start[r + 1]; ++c)
        total -= factor.slopes.crossed[c] *
                 Lanes::load(&globals.tail[tree.crossed_column[c] * tail + k]);
      total.store(&tails[r * tail + k]);
    }
    centres[r] += tails[r * tail + layout.coefficients];
    tails[r * tail + layout.coefficients] = 0;
  }
}

// Takahashi's recurrence, from the top of each tree down: with v the variables that an effect is
// regressed on, Cov(u, v) = -slopes Cov(v, v) and Var(u) = 1 / precision - slopes · Cov(u, v).
inline EffectRows effect_moments(const EffectTree& tree, const LocalFactor& factor,
                                 const Layout& layout, const GlobalRows& globals) {
  const Index width = layout.chain_width;
  const Index tail = layout.tail;
  const EffectRows& slopes = factor.slopes;
  std::vector<double> new_tails;
  std::vector<double> new_centres;
  if (layout.banded) substitute_sparse(tree, factor, layout, globals, new_tails, new_centres);
  const std::vector<double>& slope_tails = layout.banded ? new_tails : slopes.tail;
  const std::vector<double>& centres = layout.banded ? new_centres : factor.centre;
  EffectRows moments(tree, layout);
  add_product(moments.tail.data(), {slope_tails.data(), tail, 1},
              &globals.tail[layout.crossed_effects * tail], tree.size(), layout.coefficients, tail);
  std::vector<Index> path(width);
  for (Index r = tree.size() - 1; r >= 0; --r) {
    const Index length = width - tree.position[r];
    const Index begin = tree.crossed_start[r];
    const Index end = tree.crossed_start[r + 1];
    const double* slope_tail = &slope_tails[r * tail];
    const double* slope_chain = &slopes.chain[r * width];
    double* own_tail = &moments.tail[r * tail];
    double* own_chain = &moments.chain[r * width];
    for (Index a = 1, t = tree.parent[r]; a < length; ++a, t = tree.parent[t]) path[a] = t;

    set_scaled(own_tail, -1, own_tail, tail);
    for (Index c = begin; c < end; ++c) {
      const Index column = tree.crossed_column[c];
      double total = 0;
      if (layout.banded) {
        for (Index d = std::max(begin, c + 1 - layout.band); d < std::min(end, c + layout.band);
             ++d)
          total +=
              slopes.crossed[d] * globals.crossed_entry(column, tree.crossed_column[d], layout);
      } else {
        const double* global_tail = &globals.tail[column * tail];
        const double* global_row = &globals.crossed[column * layout.band_step];
        add_scaled(own_tail, -slopes.crossed[c], global_tail, tail);
        total = dot(slope_tail, global_tail, tail);
        for (Index d = begin; d < end; ++d)
          total += slopes.crossed[d] * global_row[tree.crossed_column[d]];
      }
      moments.crossed[c] = -total;
    }
    for (Index a = 1; a < length; ++a) {
      const double* ancestor_tail = &moments.tail[path[a] * tail];
      add_scaled(own_tail, -slope_chain[a], ancestor_tail, tail);
      double total = dot(slope_tail, ancestor_tail, tail);
      for (Index b = 1; b < length; ++b) {
        total += slope_chain[b] * moments.chain[path[std::min(a, b)] * width + std::abs(a - b)];
      }
      match_crossed(tree, r, path[a], [&](Index own, Index theirs) {
        moments.crossed[own] -= slope_chain[a] * moments.crossed[theirs];
        total += slopes.crossed[own] * moments.crossed[theirs];
      });
      own_chain[a] = -total;
    }

    double explained = dot(slope_tail, own_tail, tail);
    for (Index a = 1; a < length; ++a) explained += slope_chain[a] * own_chain[a];
    for (Index c = begin; c < end; ++c) explained += slopes.crossed[c] * moments.crossed[c];
    own_chain[0] = 1 / factor.precision[r] - explained;
    own_tail[layout.coefficients] += centres[r];
  }
  return moments;
}

}  // namespace elbo::ELBO_TARGET
