// What it takes to work with the local effects once the rows are gone.
#pragma once

#include "numeric/workers.h"
#include "regression/kernels/kernels.h"
#include "regression/model/block_algebra.h"
#include "regression/model/hyperparameters.h"
#include "regression/model/residuals.h"

namespace elbo {

struct LocalModel {
  const Layout& layout;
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

  // For each effect of the model, its place in `effects`, or -1 - its place among the globals.
  std::vector<int> places() const {
    std::vector<int> result(layout.first_effect.back());
    for (Index r = 0; r < effects.tree.size(); ++r)
      result[effects.tree.id[r]] = static_cast<int>(r);
    for (const auto& [factor, width, first] : layout.crossed) {
      for (Index i = 0; i < layout.sizes[factor].levels * width; ++i) {
        result[layout.first_effect[factor] + i] = static_cast<int>(-1 - first - i);
      }
    }
    return result;
  }
};

}  // namespace elbo
