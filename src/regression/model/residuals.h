// The free-form part of the local effects' q. A group's residuals e, which the sites make standard
// normal, are given their true mean, covariance and skew:
//
//   whitening × (e - mean) = rotation × ε,   with independent skew-normal ε.
//
// The most skewed such ε is half a bell, which is how an effect looks when all its rows are zero.
#pragma once

#include "numeric/quadrature.h"
#include "regression/model/effects.h"

namespace elbo {

// Sets the shape of the group whose first effect is `effect`, from the posterior mass at each node
// of its rule.
void fit_residual_shape(const Rule& rule, const double* masses, Index effect, const Layout& layout,
                        ResidualShapes& shapes);

// Rewrites `factor` so that its residuals are rotation × ε, which have mean zero and unit
// covariance.
void fold_residuals(const LocalEffects& effects, const Layout& layout, LocalFactor& factor);

}  // namespace elbo
