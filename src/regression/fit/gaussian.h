// The Gaussian q(β, u | θ) that the current sites define.
#pragma once

#include "regression/fit/problem.h"

namespace elbo {

// Its marginal over the globals.
struct GlobalGaussian {
  Vector mean;
  Matrix root;            // the lower Cholesky factor of the precision
  double log_normaliser;  // log ∫ prior × sites, over all effects and coefficients

  // mean + root'⁻¹ z, for each column of standard normal scores.
  Matrix draw(const Matrix& scores) const;
  double log_root_precision() const {
    return root.size() > 0 ? root.diagonal().array().log().sum() : 0;
  }
};

GlobalGaussian condition(const Problem& problem, const Theta& theta);

// Adds the globals' prior precision to the lower triangle of `precision`.
void add_global_prior(const Problem& problem, const Theta& theta, Matrix& precision);

// log p(globals | θ) for each column, less the determinant of the effects' precision.
Vector global_log_prior(const Problem& problem, const Theta& theta, const Matrix& globals);

}  // namespace elbo
