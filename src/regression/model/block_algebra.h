// Between the block storage of effects.h and ordinary matrices.
#pragma once

#include "numeric/eigen.h"
#include "regression/model/effects.h"
#include "regression/model/theta.h"

namespace elbo {

// The lower triangle of the precision in `rows`, and its linear term.
Matrix lower_triangle(const GlobalRows& rows, const Layout& layout);
Vector linear_term(const GlobalRows& rows, const Layout& layout);

GlobalRows global_moments(const Vector& mean, const Matrix& covariance, const Layout& layout);

// Σ E[u u'] by position in the chain, from the local effects' moments.
Matrix second_moments(const EffectTree& tree, const EffectRows& moments, const Layout& layout);

// The same for each factor, from that and the globals' moments.
std::vector<Matrix> second_moments_by_factor(const Matrix& chain, const Vector& mean,
                                             const Matrix& covariance, const Layout& layout);

// Mean-field rows: each group keeps its own block of the posterior precision, and a linear term
// that gives it its mean in `joint`.
EffectRows decouple(const EffectTree& tree, const EffectRows& sums, const EffectRows& joint,
                    const Theta& theta, const Layout& layout);

// The θ that leaves rows as they are.
Theta no_prior(const Layout& layout);

}  // namespace elbo
