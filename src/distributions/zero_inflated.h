// y is zero with chance zi, the last parameter, and otherwise has the distribution `Count`.
#pragma once

#include <cmath>
#include <vector>

#include "distributions/response.h"
#include "numeric/lane_math.h"

namespace elbo::ELBO_TARGET {

template <class Count>
class ZeroInflated {
 public:
  static constexpr ResponseTraits kTraits{true};

  struct Row {
    typename Count::Row once;
    Lanes weight;
  };

  explicit ZeroInflated(const std::vector<double>& parameters)
      : count_(parameters),
        log_rest_(std::log1p(-parameters.back())),
        log_odds_(std::log(parameters.back()) - log_rest_) {}

  ELBO_INLINE Row row(const Lanes& y, const Lanes& weight) const {
    return {count_.row(y, 1.0), weight};
  }

  // At zero, a count's kernel is its whole log probability.
  ELBO_INLINE Lanes log_kernel(const Row& row, const Lanes& eta) const {
    const Lanes plain = count_.log_kernel(row.once, eta);
    return row.weight * select(row.once.y < 0.5, log_odds_ + softplus(plain - log_odds_), plain);
  }

  ELBO_INLINE Lanes log_normaliser(const Row& row) const {
    return row.weight * (log_rest_ + count_.log_normaliser(row.once));
  }

 private:
  Count count_;
  double log_rest_;
  double log_odds_;
};

}  // namespace elbo::ELBO_TARGET
