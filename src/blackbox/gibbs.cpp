#include "blackbox/gibbs.h"

#include <cmath>

namespace elbo {
namespace {

Index categories_of(const Density& density, Index variable) {
  return density.facts().categories[variable - density.continuous()];
}

Index most_categories(const Density& density, const std::vector<Index>& set) {
  Index most = 0;
  for (const Index variable : set) most = std::max(most, categories_of(density, variable));
  return most;
}

}  // namespace

Index pick_category(const Eigen::Ref<const Vector>& log_weights, double share) {
  const double top = log_weights.maxCoeff();
  double left = 0;
  for (Index k = 0; k < log_weights.size(); ++k) left += share * std::exp(log_weights[k] - top);
  for (Index k = 0; k + 1 < log_weights.size(); ++k) {
    left -= std::exp(log_weights[k] - top);
    if (left < 0) return k;
  }
  return log_weights.size() - 1;
}

void gibbs_sweep(const Density& density, BatchMatrix& x, RandomStream& random) {
  for (const std::vector<Index>& set : density.facts().independent_sets) {
    const Index most = most_categories(density, set);
    Matrix log_weights(most, count(set) * kLanes);
    BatchMatrix trial = x;
    BatchMatrix blankets;
    for (Index k = 0; k < most; ++k) {
      for (const Index variable : set) {
        trial.row(variable).fill(static_cast<double>(k % categories_of(density, variable)));
      }
      density.evaluate(trial, {nullptr, &blankets});
      for (Index j = 0; j < count(set); ++j) {
        log_weights.row(k).segment<kLanes>(j * kLanes) = blankets.row(set[j]);
      }
    }
    log_weights = log_weights.array().isFinite().select(log_weights, -kInfinity);
    for (Index i = 0; i < log_weights.cols(); ++i) {
      const Index variable = set[i / kLanes];
      const auto own = log_weights.col(i).head(categories_of(density, variable));
      if (!std::isfinite(own.maxCoeff())) continue;
      x(variable, i % kLanes) = static_cast<double>(pick_category(own, random.uniform()));
    }
  }
}

double gibbs_evaluations(const Density& density) {
  Index total = 0;
  for (const std::vector<Index>& set : density.facts().independent_sets) {
    total += most_categories(density, set);
  }
  return static_cast<double>(total);
}

}  // namespace elbo
