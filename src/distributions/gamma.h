// y is Gamma distributed with mean exp(η) and shape `weight` × shape.
#pragma once

#include <vector>

#include "distributions/response.h"
#include "numeric/lane_math.h"

namespace elbo::ELBO_TARGET {

// `residual` is log(y / mean).
template <class T>
ELBO_INLINE T gamma_log_kernel(const T& residual, const T& shape) {
  return shape * (residual - exp(residual));
}

template <class T>
ELBO_INLINE T gamma_log_normaliser(const T& log_y, const T& shape) {
  return shape * log(shape) - lgamma(shape) - log_y;
}

class Gamma {
 public:
  static constexpr ResponseTraits kTraits{true, true};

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
    return gamma_log_kernel(row.log_y - eta, row.shape);
  }

  ELBO_INLINE Lanes log_normaliser(const Row& row) const {
    return gamma_log_normaliser(row.log_y, row.shape);
  }

 private:
  double shape_;
};

}  // namespace elbo::ELBO_TARGET
