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

// Σ E[u u'] over the levels of each factor, from the local effects' moments. It is empty for a
// factor outside the chain.
std::vector<Matrix> second_moments(const EffectTree& tree, const EffectRows& moments,
                                   const Layout& layout);

// Adds those of the crossed factors, from the globals' moments.
std::vector<Matrix> with_crossed_moments(std::vector<Matrix> moments, const Vector& mean,
                                         const Matrix& covariance, const Layout& layout);

// Mean-field rows: each group keeps its own block of the posterior precision, and a linear term
// that gives it its mean in `joint`.
EffectRows decouple(const EffectTree& tree, const EffectRows& sums, const EffectRows& joint,
                    const Theta& theta, const Layout& layout);

// The θ that leaves rows as they are.
Theta no_prior(const Layout& layout);

}  // namespace elbo
