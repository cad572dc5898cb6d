// Between rows and effects: sums of the rows' sites, and moments of the rows' linear predictors.
#pragma once

#include <algorithm>
#include <vector>

#include "numeric/lane_algebra.h"
#include "regression/kernels/kernels.h"

namespace elbo::ELBO_TARGET {

inline void whiten(const Design& design, const Layout& layout, const int* rows, Index size,
                   double* x) {
  const Index inner = 1 + count(design.columns);
  const Index tail = layout.tail;
  const Index expanded = layout.coefficients - design.coefficients;
  std::vector<double> basis(inner * tail);
  for (Index k = 0; k < inner; ++k) {
    for (Index j = 0; j < design.coefficients; ++j)
      basis[k * tail + expanded + j] = design.basis[j * inner + k];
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
  for (const Layout::Placement& placed : layout.expanded) {
    const Factor& factor = design.factors[placed.factor];
    for (Index i = 0; i < size; ++i) {
      const Index level = factor.level[rows[i]] - 1;
      for (Index c = 0; level >= 0 && c < placed.width; ++c)
        x[i * tail + placed.first + level * placed.width + c] = factor.columns[c][rows[i]];
    }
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
        for (Index d = c; d < crossed && columns[d] < columns[c] + layout.band; ++d) {
          globals.crossed[columns[c] * layout.band_step + columns[d]] +=
              precision * z[local + c] * z[local + d];
        }
      }
    }
    add_product(&globals.tail[layout.crossed_effects * tail], {&chunk.x[first * tail], 1, tail},
                weighted.data(), padded(layout.coefficients), size, tail, Fill::kUpperTriangle);
  }
  return globals;
}

// Writes x' matrix for each of a block's rows x. The matrix is coefficients × tail.
ELBO_INLINE void set_products(std::vector<double>& products, const double* x, Index rows,
                              const double* matrix, const Layout& layout) {
  products.assign(rows * layout.tail, 0.0);
  add_product(products.data(), {x, layout.tail, 1}, matrix, rows, layout.coefficients, layout.tail);
}

inline void quadratic_forms(const double* x, Index rows, const double* covariance,
                            const Layout& layout, double* forms) {
  const Index tail = layout.tail;
  std::vector<double> products;
  for (Index first = 0; first < rows; first += kBlockRows) {
    const Index size = std::min(kBlockRows, rows - first);
    set_products(products, x + first * tail, size, covariance, layout);
    for (Index i = 0; i < size; ++i)
      forms[first + i] = dot(&products[i * tail], x + (first + i) * tail, tail);
  }
}

// A block of X with the sparse effects' regression put in their place. The spare place of each row
// is then minus the sum of their centres.
ELBO_INLINE void substitute_rows(std::vector<double>& block, const Chunk& chunk, Index first,
                                 Index rows, const Layout& layout, const GlobalRows& globals) {
  const Index tail = layout.tail;
  const Index crossed = layout.crossed_width;
  block.assign(chunk.x.begin() + first * tail, chunk.x.begin() + (first + rows) * tail);
  for (Index i = first; i < first + rows; ++i) {
    const double* z = &chunk.z[i * (layout.chain_width + crossed) + layout.chain_width];
    for (Index c = 0; c < crossed; ++c) {
      add_scaled(&block[(i - first) * tail], -z[c],
                 &globals.tail[chunk.crossed_column[i * crossed + c] * tail], tail);
    }
  }
}

// Var(η) = x' Cov(β) x + 2 z' Cov(u, β) x + z' Cov(u) z. The means ride along in the tails.
inline void row_moments(Chunk& chunk, const EffectRows& effects, const Layout& layout,
                        const GlobalRows& globals) {
  const Index tail = layout.tail;
  const Index local = layout.chain_width;
  const Index crossed = layout.crossed_width;
  RowPath path(chunk, layout);
  const auto visit = [&](Index i, const double* x, double* product) {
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
      if (!layout.banded) add_effect(z[local + c], &globals.tail[columns[c] * tail]);
      for (Index d = 0; d < crossed; ++d)
        half +=
            z[local + c] * z[local + d] * globals.crossed_entry(columns[c], columns[d], layout) / 2;
    }
    const double spare = x[layout.coefficients];
    chunk.mean[i] = mean - spare;
    chunk.variance[i] = dot(product, x, tail) - spare * product[layout.coefficients] + 2 * half;
  };
  std::vector<double> block;
  std::vector<double> products;
  for (Index first = 0; first < chunk.rows; first += kBlockRows) {
    const Index size = std::min(kBlockRows, chunk.rows - first);
    if (layout.banded) substitute_rows(block, chunk, first, size, layout, globals);
    const double* x = layout.banded ? block.data() : &chunk.x[first * tail];
    set_products(products, x, size, &globals.tail[layout.crossed_effects * tail], layout);
    for (Index i = 0; i < size; ++i) visit(first + i, x + i * tail, &products[i * tail]);
  }
}

}  // namespace elbo::ELBO_TARGET
