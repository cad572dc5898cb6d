// y is Gamma distributed with mean exp(η) and shape `weight` × shape.
#pragma once

#include <vector>

#include "distributions/response.h"
#include "numeric/lane_math.h"

namespace elbo::ELBO_TARGET {

class Gamma {
 public:
  static constexpr ResponseTraits kTraits{ResponseTraits::Parameters::kDispersion, true};

  struct Row {
    Lanes log_y;
    Lanes shape;
  };

  explicit Gamma(const std::vector<double>& dispersion)
      : shape_(1 / (dispersion[0] * dispersion[0])) {}

  ELBO_INLINE Row row(const Lanes& y, const Lanes& weight) const {
    return {log(y), weight * shape_};
  }

  ELBO_INLINE Lanes log_kernel(const Row& row, const Lanes& eta) const {
    const Lanes residual = row.log_y - eta;
    return row.shape * (residual - exp(residual));
  }

  ELBO_INLINE Lanes log_normaliser(const Row& row) const {
    return row.shape * log(row.shape) - lgamma(row.shape) - row.log_y;
  }

 private:
  double shape_;
};

}  // namespace elbo::ELBO_TARGET
