#include "numeric/band.h"

#include <cmath>
#include <cstdlib>

namespace elbo {

Band band_cholesky(Band symmetric) {
  for (Index i = 0; i < symmetric.rows(); ++i) {
    const Index length = band_length(symmetric, i);
    symmetric.row(i) /= std::sqrt(symmetric(i, 0));
    for (Index a = 1; a < length; ++a) {
      for (Index b = a; b < length; ++b)
        symmetric(i + a, b - a) -= symmetric(i, a) * symmetric(i, b);
    }
  }
  return symmetric;
}

// From the last row up, since U Σ = U'⁻¹ is lower triangular with diagonal 1 / U(i, i).
Band band_inverse(const Band& root) {
  Band inverse = Band::Zero(root.rows(), root.cols());
  for (Index i = root.rows() - 1; i >= 0; --i) {
    const Index length = band_length(root, i);
    for (Index b = length - 1; b >= 0; --b) {
      double total = b == 0 ? 1 / root(i, 0) : 0;
      for (Index a = 1; a < length; ++a)
        total -= root(i, a) * inverse(i + std::min(a, b), std::abs(a - b));
      inverse(i, b) = total / root(i, 0);
    }
  }
  return inverse;
}

BatchMatrix upper_transposed_times(const Band& root, const BatchMatrix& b) {
  BatchMatrix product(b.rows(), kLanes);
  for (Index i = 0; i < root.rows(); ++i) {
    product.row(i) = root(i, 0) * b.row(i);
    for (Index k = 1; k < std::min(root.cols(), i + 1); ++k)
      product.row(i) += root(i - k, k) * b.row(i - k);
  }
  return product;
}

BatchMatrix symmetric_times(const Band& symmetric, const BatchMatrix& b) {
  BatchMatrix product = upper_transposed_times(symmetric, b);
  for (Index i = 0; i < symmetric.rows(); ++i) {
    for (Index k = 1; k < band_length(symmetric, i); ++k)
      product.row(i) += symmetric(i, k) * b.row(i + k);
  }
  return product;
}

}  // namespace elbo
