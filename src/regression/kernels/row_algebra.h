// Between rows and effects: sums of the rows' sites, and moments of the rows' linear predictors.
#pragma once

#include <algorithm>
#include <vector>

#include "numeric/lane_algebra.h"
#include "regression/kernels/kernels.h"

namespace elbo::ELBO_TARGET {

inline void whiten(const Design& design, const int* rows, Index size, double* x) {
  const Index inner = 1 + count(design.columns);
  const Index tail = padded(design.coefficients + 1);
  std::vector<double> basis(inner * tail);
  for (Index k = 0; k < inner; ++k) {
    for (Index j = 0; j < design.coefficients; ++j)
      basis[k * tail + j] = design.basis[j * inner + k];
  }
  std::vector<double> block(inner * kBlockRows, 1.0);
  for (Index first = 0; first < size; first += kBlockRows) {
    const Index length = std::min(kBlockRows, size - first);
    for (Index k = 1; k < inner; ++k) {
      const double* column = design.columns[k - 1];
      const double centre = design.centre[k - 1];
      for (Index i = 0; i < length; ++i)
        block[k * kBlockRows + i] = column[rows[first + i]] - centre;
    }
    add_product(x + first * tail, {block.data(), 1, kBlockRows}, basis.data(), length, inner, tail);
  }
}

// Walks a chunk's rows in order, and finds each one's local effects.
class RowPath {
 public:
  RowPath(const Chunk& chunk, const Layout& layout)
      : chunk_(chunk), layout_(layout), effects_(layout.chain_width) {}

  ELBO_INLINE void move_to(Index row) {
    row_ = row;
    if (row < end_ || effects_.empty()) return;
    const Chunk::Group& group = chunk_.groups[0][next_group_++];
    end_ = group.end;
    Index effect = group.effect;
    for (Index& each : effects_) {
      each = effect;
      effect = chunk_.tree.parent[effect];
    }
  }

  ELBO_INLINE Index effect(Index position) const { return effects_[position]; }

  // Where the effect at `position` keeps its entry for the row's c-th crossed effect.
  ELBO_INLINE Index crossed_entry(Index position, Index c) const {
    const Index at =
        (row_ * count(layout_.chain) + layout_.depth_at[position]) * layout_.crossed_width + c;
    return chunk_.tree.crossed_start[effects_[position]] + chunk_.crossed_slot[at];
  }

 private:
  const Chunk& chunk_;
  const Layout& layout_;
  std::vector<Index> effects_;
  Index row_ = 0;
  Index end_ = 0;
  Index next_group_ = 0;
};

inline GlobalRows assemble(Chunk& chunk, const Layout& layout) {
  const Index tail = layout.tail;
  const Index local = layout.chain_width;
  const Index crossed = layout.crossed_width;
  GlobalRows globals(layout);
  EffectRows& sums = chunk.sums = EffectRows(chunk.tree, layout);
  RowPath path(chunk, layout);
  std::vector<double> weighted(kBlockRows * tail);  // [λx, h] for each row of a block
  std::vector<double> spare_place(tail);
  spare_place[layout.coefficients] = 1;
  for (Index first = 0; first < chunk.rows; first += kBlockRows) {
    const Index size = std::min(kBlockRows, chunk.rows - first);
    for (Index i = first; i < first + size; ++i) {
      const double precision = chunk.sites.precision[i];
      double* row = &weighted[(i - first) * tail];
      set_scaled(row, precision, &chunk.x[i * tail], tail);
      add_scaled(row, chunk.sites.shift[i], spare_place.data(), tail);
      const double* z = chunk.z.data() + i * (local + crossed);
      const int* columns = chunk.crossed_column.data() + i * crossed;
      path.move_to(i);
      for (Index a = 0; a < local; ++a) {
        const Index r = path.effect(a);
        const double scaled = precision * z[a];
        add_scaled(&sums.tail[r * tail], z[a], row, tail);
        for (Index b = a; b < local; ++b) sums.chain[r * local + b - a] += scaled * z[b];
        for (Index c = 0; c < crossed; ++c)
          sums.crossed[path.crossed_entry(a, c)] += scaled * z[local + c];
      }
      for (Index c = 0; c < crossed; ++c) {
        add_scaled(&globals.tail[columns[c] * tail], z[local + c], row, tail);
        for (Index d = c; d < crossed; ++d) {
          globals.crossed[columns[c] * layout.crossed_effects + columns[d]] +=
              precision * z[local + c] * z[local + d];
        }
      }
    }
    add_product(&globals.tail[layout.crossed_effects * tail], {&chunk.x[first * tail], 1, tail},
                weighted.data(), padded(layout.coefficients), size, tail, Fill::kUpperTriangle);
  }
  return globals;
}

// Calls visit(i, product) with x' matrix for each row x. The matrix is coefficients × tail.
template <class Visit>
ELBO_INLINE void for_each_product(const double* x, Index rows, const double* matrix,
                                  const Layout& layout, Visit visit) {
  const Index tail = layout.tail;
  std::vector<double> products(kBlockRows * tail);
  for (Index first = 0; first < rows; first += kBlockRows) {
    const Index size = std::min(kBlockRows, rows - first);
    std::fill(products.begin(), products.end(), 0.0);
    add_product(products.data(), {x + first * tail, tail, 1}, matrix, size, layout.coefficients,
                tail);
    for (Index i = 0; i < size; ++i) visit(first + i, &products[i * tail]);
  }
}

inline void quadratic_forms(const double* x, Index rows, const double* covariance,
                            const Layout& layout, double* forms) {
  for_each_product(x, rows, covariance, layout, [&](Index i, const double* product) {
    forms[i] = dot(product, x + i * layout.tail, layout.tail);
  });
}

// Var(η) = x' Cov(β) x + 2 z' Cov(u, β) x + z' Cov(u) z. The means ride along in the tails.
inline void row_moments(Chunk& chunk, const EffectRows& effects, const Layout& layout,
                        const GlobalRows& globals) {
  const Index tail = layout.tail;
  const Index local = layout.chain_width;
  const Index crossed = layout.crossed_width;
  RowPath path(chunk, layout);
  const auto visit = [&](Index i, double* product) {
    const double* z = chunk.z.data() + i * (local + crossed);
    const int* columns = chunk.crossed_column.data() + i * crossed;
    double mean = product[layout.coefficients];
    double half = 0;  // of z' Cov(u) z
    const auto add_effect = [&](double value, const double* effect_tail) {
      add_scaled(product, 2 * value, effect_tail, tail);
      mean += value * effect_tail[layout.coefficients];
    };
    path.move_to(i);
    for (Index a = 0; a < local; ++a) {
      const double* chain = &effects.chain[path.effect(a) * local];
      add_effect(z[a], &effects.tail[path.effect(a) * tail]);
      double with_later = z[a] * chain[0] / 2;
      for (Index b = a + 1; b < local; ++b) with_later += z[b] * chain[b - a];
      for (Index c = 0; c < crossed; ++c)
        with_later += z[local + c] * effects.crossed[path.crossed_entry(a, c)];
      half += z[a] * with_later;
    }
    for (Index c = 0; c < crossed; ++c) {
      const double* row = &globals.crossed[columns[c] * layout.crossed_effects];
      add_effect(z[local + c], &globals.tail[columns[c] * tail]);
      for (Index d = 0; d < crossed; ++d) half += z[local + c] * z[local + d] * row[columns[d]] / 2;
    }
    chunk.mean[i] = mean;
    chunk.variance[i] = dot(product, &chunk.x[i * tail], tail) + 2 * half;
  };
  for_each_product(chunk.x.data(), chunk.rows, &globals.tail[layout.crossed_effects * tail], layout,
                   visit);
}

}  // namespace elbo::ELBO_TARGET
