#include "importance/weights.h"

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

namespace elbo {
namespace {

// Eigen's own exp() does not take minus infinity to zero.
Vector relative_weights(const Eigen::Ref<const Vector>& log_weights) {
  const double top = log_weights.maxCoeff();
  return log_weights.unaryExpr([top](double value) { return std::exp(value - top); });
}

}  // namespace

double log_mean_exp(const Eigen::Ref<const Vector>& values) {
  const double top = values.maxCoeff();
  return std::isfinite(top) ? top + std::log(relative_weights(values).mean()) : top;
}

double log_sum_exp(const Eigen::Ref<const Vector>& values) {
  return log_mean_exp(values) + std::log(static_cast<double>(values.size()));
}

Vector normalised_weights(const Vector& log_weights) {
  const Vector weights = relative_weights(log_weights);
  return weights / weights.sum();
}

double pareto_shape(const Vector& log_weights) {
  Vector weights = relative_weights(log_weights);
  return smooth_tail(weights);
}

// The tail is fitted by Zhang and Stephens's (2009) estimate: the posterior mean of b = -k / sigma
// over a grid, with k profiled out. That is then shrunk towards 0.5, as if by ten more draws.
double smooth_tail(Vector& weights) {
  const auto draws = static_cast<double>(weights.size());
  const auto size = static_cast<Index>(std::ceil(std::min(draws / 5, 3 * std::sqrt(draws))));
  if (size < 5) return kNaN;
  std::vector<std::pair<double, Index>> ranked(weights.size());
  for (Index i = 0; i < weights.size(); ++i) ranked[i] = {weights[i], i};
  const auto tail = ranked.end() - size;
  std::nth_element(ranked.begin(), tail - 1, ranked.end());
  std::sort(tail, ranked.end());
  const double cutoff = tail[-1].first;
  Eigen::ArrayXd excess(size);
  for (Index j = 0; j < size; ++j) excess[j] = tail[j].first - cutoff;
  const auto n = static_cast<double>(size);
  const double quartile = excess[(size + 2) / 4 - 1];
  if (!(quartile > 0)) return kNaN;
  // The mean of log(1 - b x), with one log for every four factors.
  const auto shape = [&](double b) {
    const Eigen::ArrayXd factors = 1 - b * excess;
    double total = 0;
    for (Index j = 0; j < size; j += 4)
      total += std::log(factors.segment(j, std::min<Index>(4, size - j)).prod());
    return total / n;
  };
  const Index steps = 30 + static_cast<Index>(std::sqrt(n));
  Vector grid(steps);
  Vector log_likelihood(steps);
  for (Index j = 0; j < steps; ++j) {
    const double spread = std::sqrt(static_cast<double>(steps) / (static_cast<double>(j) + 0.5));
    grid[j] = 1 / excess[size - 1] + (1 - spread) / (3 * quartile);
    const double k = shape(grid[j]);
    log_likelihood[j] = n * (std::log(-grid[j] / k) - k - 1);
  }
  const double b = grid.dot(normalised_weights(log_likelihood));
  const double k = (n * shape(b) + 5) / (n + 10);
  const double sigma = -shape(b) / b;
  for (Index j = 0; j < size && std::isfinite(k); ++j) {
    const double above = std::log1p(-(static_cast<double>(j) + 0.5) / n);
    weights[tail[j].second] =
        std::min(cutoff + sigma * std::expm1(-k * above) / k, ranked.back().first);
  }
  // Only overflow leaves no estimate, and only a very heavy tail overflows.
  return std::fmin(k, kInfinity);
}

LeftOut leave_out(const Eigen::Ref<const Vector>& log_likelihoods) {
  const double least = log_likelihoods.minCoeff();
  const Vector ratios = relative_weights(-log_likelihoods).cwiseMax(1e-300);
  Vector weights = ratios;
  const double k = smooth_tail(weights);
  weights /= weights.sum();
  const Eigen::ArrayXd likelihoods = ratios.array().inverse();
  const double mean = (weights.array() * likelihoods).sum();
  const double variance = (weights.array() * (likelihoods / mean - 1)).square().sum();
  return {least + std::log(mean), log_mean_exp(log_likelihoods), std::sqrt(std::log1p(variance)), k,
          effective_size(weights)};
}

// At the answer, a logistic regression that tells the samples apart errs as often in each
// direction.
double bridged_log_evidence(const Vector& at_target, const Vector& at_proposal) {
  double low = at_target.minCoeff() - 1e4;
  double high = at_target.maxCoeff() + 1;
  for (int halving = 0; halving < 30; ++halving) {
    const double middle = (low + high) / 2;
    const double for_target = (1 + (middle - at_proposal.array()).min(700).exp()).inverse().mean();
    const double for_proposal = (1 + (at_target.array() - middle).min(700).exp()).inverse().mean();
    (for_target > for_proposal ? low : high) = middle;
  }
  return low;
}

Eigen::VectorXi systematic_counts(const Vector& weights, Index size) {
  Eigen::VectorXi counts(weights.size());
  double reached = 0.5;
  for (Index i = 0; i < weights.size(); ++i) {
    reached += weights[i] * static_cast<double>(size);
    counts[i] = static_cast<int>(reached);
    reached -= counts[i];
  }
  return counts;
}

}  // namespace elbo
