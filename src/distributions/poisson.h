// y ~ Poisson(exp(η)), counted `weight` times.
#pragma once

#include <vector>

#include "distributions/response.h"
#include "numeric/lane_math.h"

namespace elbo::ELBO_TARGET {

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
    return row.weight * (row.y * eta - exp(eta));
  }

  ELBO_INLINE Lanes log_normaliser(const Row& row) const {
    return -row.weight * lgamma(row.y + 1.0);
  }
};

}  // namespace elbo::ELBO_TARGET
