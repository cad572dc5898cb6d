// Symmetric and upper triangular band matrices. Entry (i, k) of the storage is (i, i + k) of the
// matrix. A block diagonal matrix is one whose band holds zeros between the blocks.
#pragma once

#include <algorithm>

#include "numeric/eigen.h"

namespace elbo {

using Band = RowMatrix;

inline Index band_length(const Band& band, Index row) {
  return std::min(band.cols(), band.rows() - row);
}

// The upper triangular U with U'U = `symmetric`. It holds NaN if there is none.
Band band_cholesky(Band symmetric);

// The entries of (U'U)⁻¹ that lie in the band.
Band band_inverse(const Band& root);

// U⁻¹ b
template <class Rows>
Rows solve_upper(const Band& root, Rows b) {
  for (Index i = root.rows() - 1; i >= 0; --i) {
    for (Index k = 1; k < band_length(root, i); ++k) b.row(i) -= root(i, k) * b.row(i + k);
    b.row(i) *= 1 / root(i, 0);
  }
  return b;
}

// U'⁻¹ b
template <class Rows>
Rows solve_upper_transposed(const Band& root, Rows b) {
  for (Index i = 0; i < root.rows(); ++i) {
    b.row(i) *= 1 / root(i, 0);
    for (Index k = 1; k < band_length(root, i); ++k) b.row(i + k) -= root(i, k) * b.row(i);
  }
  return b;
}

// U' b
BatchMatrix upper_transposed_times(const Band& root, const BatchMatrix& b);

BatchMatrix symmetric_times(const Band& symmetric, const BatchMatrix& b);

}  // namespace elbo
