// y is the share of successes in `weight` trials, each with probability F(η).
// The binomial coefficient is left to the caller, who knows trials and weights apart.
#pragma once

#include <vector>

#include "distributions/links.h"
#include "distributions/response.h"

namespace elbo::ELBO_TARGET {

template <class T>
ELBO_INLINE T binomial_log_kernel(const T& successes, const T& failures, const Tails<T>& tails) {
  return successes * tails.lower + failures * tails.upper;
}

template <class Link>
class Binomial {
 public:
  static constexpr ResponseTraits kTraits{};

  struct Row {
    Lanes successes;
    Lanes failures;
  };

  explicit Binomial(const std::vector<double>& /*none*/) {}

  ELBO_INLINE Row row(const Lanes& y, const Lanes& weight) const {
    return {weight * y, weight * (1.0 - y)};
  }

  ELBO_INLINE Lanes log_kernel(const Row& row, const Lanes& eta) const {
    return binomial_log_kernel(row.successes, row.failures, Link::log_tails(eta));
  }

  ELBO_INLINE Lanes log_normaliser(const Row& /*row*/) const { return 0.0; }
};

}  // namespace elbo::ELBO_TARGET
