// Dense linear algebra on row-major arrays whose rows are padded to whole batches.
#pragma once

#include <algorithm>
#include <cmath>

#include "numeric/lanes.h"

namespace elbo::ELBO_TARGET {

ELBO_INLINE void add_to(double* place, const Lanes& lanes) {
  (Lanes::load(place) + lanes).store(place);
}

// y += a x
ELBO_INLINE void add_scaled(double* y, double a, const double* x, Index length) {
  for (Index i = 0; i < length; i += kLanes) {
    (Lanes::load(y + i) + a * Lanes::load(x + i)).store(y + i);
  }
}

// y = a x
ELBO_INLINE void set_scaled(double* y, double a, const double* x, Index length) {
  for (Index i = 0; i < length; i += kLanes) (a * Lanes::load(x + i)).store(y + i);
}

ELBO_INLINE double dot(const double* x, const double* y, Index length) {
  Lanes total = 0.0;
  for (Index i = 0; i < length; i += kLanes) total += Lanes::load(x + i) * Lanes::load(y + i);
  return sum(total);
}

// A matrix with free steps, so that a transpose needs no copy.
struct Strided {
  const double* data;
  Index row_step;
  Index column_step;
};

// `Rows` rows and one batch of columns of c += a b, with the sums held in registers.
template <int Rows>
ELBO_INLINE void add_tile(double* c, const Strided& a, const double* b, Index inner, Index width) {
  Lanes sums[Rows];
  ELBO_UNROLL for (Index i = 0; i < Rows; ++i) sums[i] = Lanes::load(c + i * width);
  for (Index k = 0; k < inner; ++k) {
    const Lanes right = Lanes::load(b + k * width);
    const double* left = a.data + k * a.column_step;
    ELBO_UNROLL for (Index i = 0; i < Rows; ++i) sums[i] += left[i * a.row_step] * right;
  }
  ELBO_UNROLL for (Index i = 0; i < Rows; ++i) sums[i].store(c + i * width);
}

enum class Fill { kAll, kUpperTriangle };

// c += a b, where c is rows × width, a is rows × inner, and b is inner × width.
// `kUpperTriangle` skips the batches that lie wholly below the diagonal.
inline void add_product(double* c, const Strided& a, const double* b, Index rows, Index inner,
                        Index width, Fill fill = Fill::kAll) {
  constexpr int kTile = kRegisterDoubles;  // as many rows as fill eight registers
  for (Index column = 0; column < width; column += kLanes) {
    const Index end = fill == Fill::kAll ? rows : std::min(rows, column + kLanes);
    for (Index i = 0; i < end;) {
      const Strided left{a.data + i * a.row_step, a.row_step, a.column_step};
      if (i + kTile <= end) {
        add_tile<kTile>(c + i * width + column, left, b + column, inner, width);
        i += kTile;
      } else {
        add_tile<1>(c + i * width + column, left, b + column, inner, width);
        ++i;
      }
    }
  }
}

// Updates the upper triangle R of a QR decomposition with more rows, by Householder reflections.
// R is width × width. `block` holds the rows column by column, `length` to each, and is used up.
inline void absorb_rows(double* triangle, double* block, Index length, Index width) {
  for (Index j = 0; j < width; ++j) {
    const double* column = block + j * length;
    double* row = triangle + j * width;
    const double squares = dot(column, column, length);
    if (squares < 1e-290) continue;
    const double diagonal = -std::copysign(std::sqrt(row[j] * row[j] + squares), row[j]);
    const double head = row[j] - diagonal;
    const double scale = 2 / (head * head + squares);
    for (Index k = j + 1; k < width; ++k) {
      const double share = scale * (head * row[k] + dot(column, block + k * length, length));
      row[k] -= share * head;
      add_scaled(block + k * length, -share, column, length);
    }
    row[j] = diagonal;
  }
}

// Rows are streamed in blocks of this many, which stay in the first-level cache.
inline constexpr Index kBlockRows = 64;

}  // namespace elbo::ELBO_TARGET
