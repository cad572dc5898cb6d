// y ~ Poisson(exp(η)), counted `weight` times.
#pragma once

#include <vector>

#include "distributions/response.h"
#include "numeric/lane_math.h"

namespace elbo::ELBO_TARGET {

template <class T>
ELBO_INLINE T poisson_log_kernel(const T& y, const T& log_mean) {
  return y * log_mean - exp(log_mean);
}

template <class T>
ELBO_INLINE T poisson_log_normaliser(const T& y) {
  return -lgamma(y + 1.0);
}

class Poisson {
 public:
  static constexpr ResponseTraits kTraits{};

  struct Row {
    Lanes y;
    Lanes weight;
  };

  explicit Poisson(const std::vector<double>& /*none*/) {}

  ELBO_INLINE Row row(const Lanes& y, const Lanes& weight) const { return {y, weight}; }

  ELBO_INLINE Lanes log_kernel(const Row& row, const Lanes& eta) const {
    return row.weight * poisson_log_kernel(row.y, eta);
  }

  ELBO_INLINE Lanes log_normaliser(const Row& row) const {
    return row.weight * poisson_log_normaliser(row.y);
  }
};

}  // namespace elbo::ELBO_TARGET
