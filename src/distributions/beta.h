// y is beta distributed with mean μ = F(η) and shapes μ phi and (1 - μ) phi, and is counted
// `weight` times.
#pragma once

#include <vector>

#include "distributions/links.h"
#include "distributions/response.h"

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

template <class Link>
class Beta {
 public:
  static constexpr ResponseTraits kTraits{true};

  struct Row {
    LogTails logs;
    Lanes weight;
  };

  explicit Beta(const std::vector<double>& dispersion)
      : phi_(1 / (dispersion[0] * dispersion[0])) {}

  ELBO_INLINE Row row(const Lanes& y, const Lanes& weight) const {
    return {{log(y), log1p(-y)}, weight};
  }

  // Too long to be worth a copy in each loop.
  __attribute__((noinline)) Lanes log_kernel(const Row& row, const Lanes& eta) const {
    const LogTails mean = Link::log_tails(eta);
    return row.weight * beta_log_kernel(row.logs, phi_ * exp(mean.lower), phi_ * exp(mean.upper));
  }

  ELBO_INLINE Lanes log_normaliser(const Row& row) const {
    return row.weight * beta_log_normaliser<Lanes>(phi_);
  }

 private:
  double phi_;
};

}  // namespace elbo::ELBO_TARGET
