// y ~ normal(η, sigma / sqrt(weight))
#pragma once

#include <vector>

#include "distributions/response.h"
#include "numeric/lane_math.h"

namespace elbo::ELBO_TARGET {

class Gaussian {
 public:
  static constexpr ResponseTraits kTraits{ResponseTraits::Parameters::kDispersion, true, true};

  struct Row {
    Lanes y;
    Lanes precision;
  };

  explicit Gaussian(const std::vector<double>& sigma) : precision_(1 / (sigma[0] * sigma[0])) {}

  ELBO_INLINE Row row(const Lanes& y, const Lanes& weight) const {
    return {y, weight * precision_};
  }

  ELBO_INLINE Lanes log_kernel(const Row& row, const Lanes& eta) const {
    return -0.5 * row.precision * (row.y - eta) * (row.y - eta);
  }

  ELBO_INLINE Lanes log_normaliser(const Row& row) const {
    return 0.5 * log(row.precision) - kLogRootTwoPi;
  }

 private:
  double precision_;
};

}  // namespace elbo::ELBO_TARGET
