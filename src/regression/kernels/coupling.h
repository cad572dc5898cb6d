// Multiplies by the sparse effects' precision without forming it, at a cost linear in the rows.
#pragma once

#include <vector>

#include "regression/kernels/elimination.h"

namespace elbo::ELBO_TARGET {

// out -= B' A⁻¹ B in, one top group at a time. A is the local effects' precision, and B their block
// with the sparse effects.
inline void couple_through_groups(const EffectTree& tree, const EffectRows& sums,
                                  const Layout& layout, const Theta& theta, const double* in,
                                  double* out) {
  const Index width = layout.chain_width;
  std::vector<double> chain = chain_with_prior(tree, sums, layout, theta);
  std::vector<double> values(tree.size() * kLanes);
  const auto value = [&](Index r) { return &values[r * kLanes]; };
  for (Index r = 0, first = 0; r < tree.size(); ++r) {
    Lanes total = 0.0;
    for (Index c = tree.crossed_start[r]; c < tree.crossed_start[r + 1]; ++c)
      total += sums.crossed[c] * Lanes::load(in + tree.crossed_column[c] * kLanes);
    add_to(value(r), theta.site_scale * total);
    update_ancestor_chains(tree, r, width, chain, [&](Index ancestor, double share) {
      add_to(value(ancestor), -share * Lanes::load(value(r)));
    });
    if (tree.parent[r] >= 0) continue;
    for (Index s = r; s >= first; --s) {
      Lanes solved = Lanes::load(value(s));
      for (Index a = 1, t = tree.parent[s]; t >= 0; ++a, t = tree.parent[t])
        solved -= chain[s * width + a] * Lanes::load(value(t));
      solved = (1 / chain[s * width]) * solved;
      solved.store(value(s));
      solved = -theta.site_scale * solved;
      for (Index c = tree.crossed_start[s]; c < tree.crossed_start[s + 1]; ++c)
        add_to(out + tree.crossed_column[c] * kLanes, sums.crossed[c] * solved);
    }
    first = r + 1;
  }
}

// out += Z'ΛZ in, for the blocks between two different sparse factors.
inline void couple_through_rows(const Chunk& chunk, const Layout& layout, const Theta& theta,
                                const double* in, double* out) {
  const Index crossed = layout.crossed_width;
  std::vector<double> parts(layout.crossed.size() * kLanes);
  for (Index i = 0; i < chunk.rows; ++i) {
    const double* z = &chunk.z[i * (layout.chain_width + crossed) + layout.chain_width];
    const int* columns = &chunk.crossed_column[i * crossed];
    Lanes eta = 0.0;
    for (Index f = 0, c = 0; f < count(layout.crossed); ++f) {
      Lanes part = 0.0;
      for (const Index end = c + layout.crossed[f].width; c < end; ++c)
        part += z[c] * Lanes::load(in + columns[c] * kLanes);
      part.store(&parts[f * kLanes]);
      eta += part;
    }
    const double precision = theta.site_scale * chunk.sites.precision[i];
    for (Index f = 0, c = 0; f < count(layout.crossed); ++f) {
      const Lanes others = precision * (eta - Lanes::load(&parts[f * kLanes]));
      for (const Index end = c + layout.crossed[f].width; c < end; ++c)
        add_to(out + columns[c] * kLanes, z[c] * others);
    }
  }
}

inline void couple(const Chunk& chunk, const Layout& layout, const Theta& theta, const double* in,
                   double* out) {
  couple_through_groups(chunk.tree, chunk.sums, layout, theta, in, out);
  if (layout.crossed.size() > 1) couple_through_rows(chunk, layout, theta, in, out);
}

}  // namespace elbo::ELBO_TARGET
