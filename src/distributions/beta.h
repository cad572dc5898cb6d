// The beta distribution with shapes a and b.
#pragma once

#include "distributions/links.h"

namespace elbo::ELBO_TARGET {

// `logs` are log y and log(1 - y).
template <class T>
ELBO_INLINE T beta_log_kernel(const Tails<T>& logs, const T& a, const T& b) {
  return (a - 1.0) * logs.lower + (b - 1.0) * logs.upper - (lgamma(a) + lgamma(b));
}

template <class T>
ELBO_INLINE T beta_log_normaliser(const T& a_plus_b) {
  return lgamma(a_plus_b);
}

}  // namespace elbo::ELBO_TARGET
