// What it takes to work with the local effects once the rows are gone.
#pragma once

#include "numeric/workers.h"
#include "regression/kernels/kernels.h"
#include "regression/model/block_algebra.h"
#include "regression/model/hyperparameters.h"
#include "regression/model/residuals.h"
#include "regression/model/sparse_effects.h"

namespace elbo {

struct LocalModel {
  const Layout& layout;  // of the rows
  const Hyperparameters& hyper;
  const LocalEffects& effects;
  const Kernels& kernels;
  Workers& workers;

  Theta at(const Vector& point) const {
    return effects.decoupled ? no_prior(layout) : hyper.at(point);
  }

  // The factor of `part`, which is all of `effects` or some of it, with the residuals' means and
  // covariances folded in.
  LocalFactor factor(const LocalEffects& part, const Theta& theta) const {
    LocalFactor result = kernels.eliminate(part.tree, part.sums, layout, theta, nullptr);
    fold_residuals(part, layout, result);
    return result;
  }

  // What the kernels need to know of all that is not local, given the globals' moments.
  GlobalRows moments(const Theta& theta, const Vector& mean, const Matrix& covariance) const {
    if (!layout.banded) return global_moments(mean, covariance, layout);
    return sparse_moments(sparse_factor(effects, theta, layout), mean, covariance, layout);
  }

  Index sparse_effects() const { return layout.banded ? layout.crossed_effects : 0; }

  // For each effect of the model, its place in `effects`, or else -1 - its place among the sparse
  // effects and then the globals.
  std::vector<int> places() const {
    std::vector<int> result(layout.first_effect.back());
    for (Index r = 0; r < effects.tree.size(); ++r)
      result[effects.tree.id[r]] = static_cast<int>(r);
    const auto number = [&](const std::vector<Layout::Placement>& factors, Index before) {
      for (const Layout::Placement& placed : factors) {
        for (Index i = 0; i < layout.sizes[placed.factor].effects(); ++i)
          result[layout.first_effect[placed.factor] + i] =
              static_cast<int>(-1 - before - placed.first - i);
      }
    };
    number(layout.crossed, 0);
    number(layout.expanded, layout.crossed_effects);
    return result;
  }
};

}  // namespace elbo
