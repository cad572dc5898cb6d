// Conjugate gradients for a positive definite M, on a batch of right-hand sides at once.
#pragma once

#include <functional>
#include <vector>

#include "numeric/eigen.h"

namespace elbo {

using LaneValues = Eigen::Array<double, 1, kLanes>;

// The dot product of each column of `a` with the same column of `b`.
LaneValues column_dots(const BatchMatrix& a, const BatchMatrix& b);

class ConjugateGradients {
 public:
  // Iterates until each column's squared residual is within its tolerance. If that fails, the
  // solution is NaN.
  ConjugateGradients(const std::function<BatchMatrix(const BatchMatrix&)>& times, BatchMatrix b,
                     const LaneValues& tolerances);

  // b' (log M - M + I) b for each column, by the Lanczos quadrature that the iteration defines.
  LaneValues log_remainder() const;

  BatchMatrix solution;
  BatchMatrix residual;

 private:
  LaneValues first_squares_;
  // Of the Lanczos matrix: its diagonal, and the squares of the entries beside that.
  std::vector<LaneValues> diagonal_, beside_;
};

}  // namespace elbo
