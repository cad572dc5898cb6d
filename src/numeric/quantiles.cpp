#include "numeric/quantiles.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace elbo {

Vector quantiles(Vector values, const std::vector<double>& probabilities) {
  Vector result = Vector::Constant(count(probabilities), kNaN);
  if (values.hasNaN()) return result;
  double* unsorted = values.data();
  for (Index j = 0; j < result.size(); ++j) {
    const auto rank =
        static_cast<Index>(std::ceil(probabilities[j] * static_cast<double>(values.size()) - 1e-9));
    double* wanted = values.data() + std::clamp<Index>(rank - 1, 0, values.size() - 1);
    std::nth_element(unsorted, wanted, values.data() + values.size());
    result[j] = *wanted;
    unsorted = wanted;
  }
  return result;
}

Vector weighted_quantiles(const Vector& values, const std::vector<double>& weights,
                          const std::vector<double>& probabilities) {
  Vector result = Vector::Constant(count(probabilities), kNaN);
  if (values.hasNaN()) return result;
  std::vector<std::pair<double, double>> sorted(values.size());
  for (Index i = 0; i < values.size(); ++i) sorted[i] = {values[i], weights[i]};
  std::sort(sorted.begin(), sorted.end());
  std::vector<double> distinct;
  std::vector<double> ranks;
  double below = 0;
  // Mirrored draws tie up to rounding, which must not decide whether they count as one value.
  const double tie = 1e-9 * (sorted[3 * sorted.size() / 4].first - sorted[sorted.size() / 4].first);
  for (const auto& [value, weight] : sorted) {
    if (distinct.empty() || !(value <= distinct.back() + tie)) {
      distinct.push_back(value);
      ranks.push_back(below);
    }
    ranks.back() += weight / 2;
    below += weight;
  }
  const bool whole = (values.array() == values.array().round()).all();
  for (Index j = 0; j < result.size(); ++j) {
    const double rank = probabilities[j] * below;
    // A discrete variable's quantile is one of its values.
    if (whole) {
      auto draw = sorted.begin();
      for (double left = rank - draw->second; left > 0 && draw + 1 != sorted.end();)
        left -= (++draw)->second;
      result[j] = draw->first;
      continue;
    }
    const Index above = std::upper_bound(ranks.begin(), ranks.end(), rank) - ranks.begin();
    if (above == 0 || above == count(ranks)) {
      result[j] = above == 0 ? distinct.front() : distinct.back();
      continue;
    }
    const double share = (rank - ranks[above - 1]) / (ranks[above] - ranks[above - 1]);
    result[j] = distinct[above - 1] + share * (distinct[above] - distinct[above - 1]);
  }
  return result;
}

}  // namespace elbo
