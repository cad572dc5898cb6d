#include "importance/axis.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace elbo {
namespace {

// The last interval of `edges` that starts at or before `value`.
Index interval(const std::vector<double>& edges, double value) {
  return std::upper_bound(edges.begin() + 1, edges.end() - 1, value) - edges.begin() - 1;
}

}  // namespace

Axis::Axis(std::vector<double> knots, std::vector<double> log_densities)
    : knots_(std::move(knots)), log_densities_(std::move(log_densities)), below_{0} {
  // The floor keeps a cliff's slope finite.
  const double top = *std::max_element(log_densities_.begin(), log_densities_.end());
  for (double& value : log_densities_) value = value > top - 30 ? value - top : -30;

  // Two Gauss-Legendre nodes in each interval give the moments closely enough to standardise.
  double sums[3] = {0, 0, 0};
  for (Index j = 0; j + 1 < count(knots_); ++j) {
    const double width = knots_[j + 1] - knots_[j];
    const double rise = log_densities_[j + 1] - log_densities_[j];
    const double height = std::exp(log_densities_[j]);
    below_.push_back(below_.back() + width * height * (rise == 0 ? 1 : std::expm1(rise) / rise));
    for (const double share : {0.21132486540518713, 0.78867513459481287}) {
      const double point = knots_[j] + share * width;
      const double mass = width * height * std::exp(share * rise);
      sums[0] += mass;
      sums[1] += mass * point;
      sums[2] += mass * point * point;
    }
  }
  location_ = sums[1] / sums[0];
  scale_ = std::sqrt(sums[2] / sums[0] - location_ * location_);
  const double total = below_.back();
  for (double& probability : below_) probability /= total;
  for (double& knot : knots_) knot = (knot - location_) / scale_;
  for (double& value : log_densities_) value += std::log(scale_ / total);
}

double Axis::quantile(double probability) const {
  const Index j = interval(below_, probability);
  const double mass = below_[j + 1] - below_[j];
  const double within = mass > 0 ? (probability - below_[j]) / mass : 0;
  const double rise = log_densities_[j + 1] - log_densities_[j];
  const double share = rise == 0 ? within : std::log1p(within * std::expm1(rise)) / rise;
  return knots_[j] + share * (knots_[j + 1] - knots_[j]);
}

double Axis::from_normal(double score) const {
  return knots_.empty() ? score : quantile(std::erfc(-score / std::sqrt(2.0)) / 2);
}

double Axis::log_density(double point) const {
  if (knots_.empty()) return -point * point / 2 - kLogRootTwoPi;
  if (point < knots_.front() || point > knots_.back()) return -kInfinity;
  const Index j = interval(knots_, point);
  const double share = (point - knots_[j]) / (knots_[j + 1] - knots_[j]);
  return log_densities_[j] + share * (log_densities_[j + 1] - log_densities_[j]);
}

}  // namespace elbo
