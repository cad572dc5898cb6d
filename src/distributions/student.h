// y has Student's t distribution with centre η, scale sigma and `nu` degrees of freedom, and is
// counted `weight` times.
#pragma once

#include <cmath>
#include <vector>

#include "distributions/response.h"
#include "numeric/lane_math.h"

namespace elbo::ELBO_TARGET {

template <class T>
ELBO_INLINE T student_log_kernel(const T& residual, const T& precision, const T& nu) {
  return -0.5 * (nu + 1.0) * log1p(precision / nu * (residual * residual));
}

template <class T>
ELBO_INLINE T student_log_normaliser(const T& log_precision, const T& nu) {
  return lgamma(0.5 * (nu + 1.0)) - lgamma(0.5 * nu) + 0.5 * (log_precision - log(kPi * nu));
}

class Student {
 public:
  static constexpr ResponseTraits kTraits{true, false, false, true};

  struct Row {
    Lanes y;
    Lanes weight;
  };

  explicit Student(const std::vector<double>& sigma_and_nu)
      : precision_(1 / (sigma_and_nu[0] * sigma_and_nu[0])), nu_(sigma_and_nu[1]) {}

  ELBO_INLINE Row row(const Lanes& y, const Lanes& weight) const { return {y, weight}; }

  ELBO_INLINE Lanes log_kernel(const Row& row, const Lanes& eta) const {
    return row.weight * student_log_kernel<Lanes>(row.y - eta, precision_, nu_);
  }

  ELBO_INLINE Lanes log_normaliser(const Row& row) const {
    return row.weight * student_log_normaliser<Lanes>(std::log(precision_), nu_);
  }

 private:
  double precision_;
  double nu_;
};

}  // namespace elbo::ELBO_TARGET
