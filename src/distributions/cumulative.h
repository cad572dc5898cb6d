// y is one of the categories 1, 2, ..., with P(y <= k) = F(threshold k - η), counted `weight`
// times.
#pragma once

#include <type_traits>
#include <vector>

#include "distributions/links.h"
#include "distributions/response.h"

namespace elbo::ELBO_TARGET {

template <class Link>
class Cumulative {
 public:
  static constexpr ResponseTraits kTraits{true};

  struct Row {
    Lanes floor;
    Lanes ceiling;
    Lanes weight;
  };

  explicit Cumulative(const std::vector<double>& thresholds) : bounds_{-kFar} {
    bounds_.insert(bounds_.end(), thresholds.begin(), thresholds.end());
    bounds_.push_back(kFar);
  }

  ELBO_INLINE Row row(const Lanes& y, const Lanes& weight) const {
    const Batch category = y.batch();
    Batch floor;
    Batch ceiling;
    for (Index lane = 0; lane < kLanes; ++lane) {
      floor[lane] = bounds_[static_cast<Index>(category[lane]) - 1];
      ceiling[lane] = bounds_[static_cast<Index>(category[lane])];
    }
    return {Lanes::load(floor.data()), Lanes::load(ceiling.data()), weight};
  }

  ELBO_INLINE Lanes log_kernel(const Row& row, const Lanes& eta) const {
    const LogTails a = Link::log_tails(row.floor - eta);
    const LogTails b = Link::log_tails(row.ceiling - eta);
    if constexpr (kFactorises) return row.weight * (b.lower + a.upper);
    return row.weight * log_between(a, b, eta < row.floor);
  }

  ELBO_INLINE Lanes log_normaliser(const Row& row) const {
    return kFactorises ? row.weight * log1m_exp(row.floor - row.ceiling) : 0.0;
  }

 private:
  // For the logit, F(b) - F(a) = F(b) (1 - F(a)) (1 - exp(a - b)), and η is not in the last factor.
  static constexpr bool kFactorises = std::is_same_v<Link, Logit>;
  // Stands in for the infinite outer bounds, and keeps their arithmetic finite.
  static constexpr double kFar = 1e6;

  std::vector<double> bounds_;
};

}  // namespace elbo::ELBO_TARGET
