// y ~ normal(η, sigma / sqrt(weight)), or if `Counted`, normal(η, sigma) counted `weight` times.
#pragma once

#include <cmath>
#include <vector>

#include "distributions/response.h"
#include "numeric/lane_math.h"

namespace elbo::ELBO_TARGET {

template <class T>
ELBO_INLINE T normal_log_kernel(const T& residual, const T& precision) {
  return -0.5 * precision * (residual * residual);
}

template <class T>
ELBO_INLINE T normal_log_normaliser(const T& log_precision) {
  return 0.5 * log_precision - kLogRootTwoPi;
}

template <bool Counted>
class Gaussian {
 public:
  static constexpr ResponseTraits kTraits{true, true, true};

  struct Row {
    Lanes y;
    Lanes precision;
    Lanes weight;
  };

  explicit Gaussian(const std::vector<double>& sigma) : precision_(1 / (sigma[0] * sigma[0])) {}

  ELBO_INLINE Row row(const Lanes& y, const Lanes& weight) const {
    return {y, weight * precision_, weight};
  }

  ELBO_INLINE Lanes log_kernel(const Row& row, const Lanes& eta) const {
    return normal_log_kernel(row.y - eta, row.precision);
  }

  ELBO_INLINE Lanes log_normaliser(const Row& row) const {
    if constexpr (Counted) return row.weight * normal_log_normaliser<Lanes>(std::log(precision_));
    return normal_log_normaliser(log(row.precision));
  }

 private:
  double precision_;
};

}  // namespace elbo::ELBO_TARGET
