// Student's t distribution with `nu` degrees of freedom.
#pragma once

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

}  // namespace elbo::ELBO_TARGET
