// The effects v of the sparse factors given the globals g: v = centre - slopes · g + root⁻¹ e, with
// e standard normal, so that levels are independent. Each `layout` here is that of the rows.
#pragma once

#include "numeric/band.h"
#include "regression/model/effects.h"
#include "regression/model/theta.h"

namespace elbo {

struct SparseFactor {
  Band root;        // of the precision
  RowMatrix tails;  // for each effect, its slopes and then its centre

  // v less its residual, for each lane of the globals.
  BatchMatrix means(const BatchMatrix& globals) const;
};

// Each level's own block of `band`.
Band level_blocks(const std::vector<double>& band, const Layout& layout);

// Adds the prior precision of a factor of this width to each level in `blocks`.
void add_level_priors(Eigen::Ref<Band> blocks, const std::vector<double>& precision, Index width);
Band sparse_prior(const Theta& theta, const Layout& layout);

// From the stored sums of a fit.
SparseFactor sparse_factor(const LocalEffects& effects, const Theta& theta, const Layout& layout);

// What the kernels read: the factor's tails, the residuals' covariance, and the globals' moments.
GlobalRows sparse_moments(const SparseFactor& factor, const Vector& mean, const Matrix& covariance,
                          const Layout& layout);

struct LevelMoments {
  Matrix mean;    // a column for each level
  Matrix square;  // likewise, with each level's E[v v'] flattened
};

LevelMoments level_moments(const GlobalRows& moments, const Layout::Placement& factor,
                           const Layout& layout);

}  // namespace elbo
