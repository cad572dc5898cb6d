// Site updates, from Gauss-Hermite expectations over each row's linear predictor. Rows are in
// lanes.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "numeric/lane_math.h"
#include "regression/kernels/kernels.h"

namespace elbo::ELBO_TARGET {

// The nodes needed depend on η's variance, in units of the scale on which the likelihood bends.
inline constexpr std::array<Index, 6> kSiteNodes{3, 5, 9, 15, 25, 41};
inline constexpr std::array<double, 5> kSiteVarianceLimits{0.02, 0.16, 0.8, 3, 9};

// Up to eight rows of a chunk. Spare lanes repeat the first row.
struct RowBatch {
  std::array<Index, kLanes> rows;
  Index size = 0;

  ELBO_INLINE Lanes gather(const std::vector<double>& values) const {
    if (size == kLanes && rows[kLanes - 1] - rows[0] == kLanes - 1)
      return Lanes::load(&values[rows[0]]);
    Batch some;
    for (Index lane = 0; lane < kLanes; ++lane) some[lane] = values[rows[lane < size ? lane : 0]];
    return Lanes::load(some.data());
  }

  ELBO_INLINE void scatter(const Lanes& lanes, std::vector<double>& values) const {
    const Batch some = lanes.batch();
    for (Index lane = 0; lane < size; ++lane) values[rows[lane]] = some[lane];
  }

  ELBO_INLINE Lanes without_spares(const Lanes& lanes) const {
    constexpr Batch kLaneNumbers{0, 1, 2, 3, 4, 5, 6, 7};
    return select(Lanes::load(kLaneNumbers.data()) < static_cast<double>(size), lanes, 0.0);
  }
};

// With η = mean + sd × ξ, a site's change is exp(linear × ξ + quadratic × ξ² / 2).
struct SiteChange {
  Lanes log_mean;  // E log r for the reverse divergence, and log E r for the forward one
  Lanes linear;
  Lanes quadratic;
};

// By Stein's lemma, the expected slope of log r is E[ξ log r] and its curvature E[(ξ² - 1) log r].
ELBO_INLINE SiteChange natural_gradient(const Lanes* log_ratio, const Rule& rule) {
  SiteChange change{0.0, 0.0, 0.0};
  for (Index k = 0; k < rule.size(); ++k) {
    const double node = rule.nodes[k];
    const Lanes term = rule.weights[k] * log_ratio[k];
    change.log_mean += term;
    change.linear += node * term;
    change.quadratic += (node * node - 1) * term;
  }
  return change;
}

// Matches the moments of the tilted distribution, q × r. That needs no cavity.
ELBO_INLINE SiteChange match_moments(const Lanes* log_ratio, const Rule& rule) {
  Lanes top = log_ratio[0];
  for (Index k = 1; k < rule.size(); ++k) top = max(top, log_ratio[k]);
  Lanes mass = 0.0;
  Lanes first = 0.0;
  Lanes second = 0.0;
  for (Index k = 0; k < rule.size(); ++k) {
    const double node = rule.nodes[k];
    const Lanes term = rule.weights[k] * exp(log_ratio[k] - top);
    mass += term;
    first += node * term;
    second += node * node * term;
  }
  const Lanes mean = first / mass;
  // The nodes cannot resolve a much narrower distribution, so the step towards one is limited.
  const Lanes precision = 1.0 / max(second / mass - mean * mean, 0.1);
  return {top + log(mass), mean * precision, 1.0 - precision};
}

template <class Family>
class SiteVisitor {
 public:
  SiteVisitor(const Chunk& chunk, const SiteTarget& target, Divergence divergence, Sites* next)
      : chunk_(chunk), target_(target), divergence_(divergence), next_(next) {
    for (const std::vector<double>& parameters : target.parameters)
      families_.emplace_back(parameters);
  }

  // Rows wait until eight need the same rule, so that a row's rule never depends on its neighbours.
  Score run(const std::vector<Rule>& rules) {
    std::array<RowBatch, kSiteNodes.size()> waiting;
    const double unit = Family::kTraits.scaled ? std::pow(target_.parameters[0][0], 2) : 1;
    for (Index i = 0; i < chunk_.rows; ++i) {
      std::size_t rule = 0;
      if (!Family::kTraits.quadratic) {
        for (const double limit : kSiteVarianceLimits)
          rule += chunk_.variance[i] > limit * unit ? 1 : 0;
      }
      RowBatch& batch = waiting[rule];
      batch.rows[batch.size++] = i;
      if (batch.size < kLanes) continue;
      visit(batch, rules[rule]);
      batch.size = 0;
    }
    for (std::size_t rule = 0; rule < waiting.size(); ++rule) {
      if (waiting[rule].size > 0) visit(waiting[rule], rules[rule]);
    }
    return {sum(bound_), sum(evidence_)};
  }

 private:
  void visit(const RowBatch& batch, const Rule& rule) {
    const Lanes mean = batch.gather(chunk_.mean);
    const Lanes variance = max(batch.gather(chunk_.variance), 1e-16);
    const Lanes sd = exp(0.5 * log(variance));
    const Lanes stored_precision = batch.gather(chunk_.sites.precision);
    const Lanes stored_shift = batch.gather(chunk_.sites.shift);
    const Lanes precision = target_.site_scale * stored_precision;
    const Lanes shift = target_.site_scale * stored_shift;

    Lanes log_ratio[kSiteNodes.back()];
    for (Index k = 0; k < rule.size(); ++k) {
      const Lanes value = mean + sd * rule.nodes[k];
      log_ratio[k] = value * (0.5 * precision * value - shift);
    }
    const Lanes eta = mean + batch.gather(chunk_.offset);
    for (Index n = 0; n < count(families_); ++n) {
      const auto row = families_[n].row(batch.gather(chunk_.y), batch.gather(chunk_.weight));
      for (Index k = 0; k < rule.size(); ++k) {
        log_ratio[k] += target_.weights[n] * families_[n].log_kernel(row, eta + sd * rule.nodes[k]);
      }
    }

    SiteChange change = natural_gradient(log_ratio, rule);
    bound_ += batch.without_spares(change.log_mean);
    if (divergence_ == Divergence::kForward) {
      const SiteChange matched = match_moments(log_ratio, rule);
      evidence_ += batch.without_spares(matched.log_mean);
      // A few nodes cannot follow a tilted distribution that lies far from q. Newton's step can.
      const Mask far = 0.5 < select(variance < 0.8, abs(change.linear), 0.0);
      change.linear = select(far, change.linear, matched.linear);
      change.quadratic = select(far, change.quadratic, matched.quadratic);
    }
    if (next_ == nullptr) return;

    // An outlier or an excess zero may ask for a negative precision, which could leave a group with
    // none at some other θ. Its site then matches the mean alone, and the correction does the rest.
    const Lanes gain = max(-change.quadratic / variance, -precision);
    const double unit = 1 / target_.site_scale;
    if (divergence_ == Divergence::kForward) {
      const Lanes reached = max(1.0 + gain * variance, 1e-100);
      change.linear = change.linear * reached / max(1.0 - change.quadratic, 0.5 * reached);
    }
    batch.scatter(stored_precision + unit * gain, next_->precision);
    batch.scatter(stored_shift + unit * (change.linear / sd + gain * mean), next_->shift);
  }

  Lanes bound_ = 0.0;
  Lanes evidence_ = 0.0;
  const Chunk& chunk_;
  const SiteTarget& target_;
  Divergence divergence_;
  Sites* next_;
  std::vector<Family> families_;
};

template <class Family>
double sum_log_normalisers(const Chunk& chunk, const Family& family) {
  Lanes total = 0.0;
  for (Index first = 0; first < chunk.rows; first += kLanes) {
    RowBatch batch;
    batch.size = std::min(kLanes, chunk.rows - first);
    for (Index lane = 0; lane < kLanes; ++lane) batch.rows[lane] = first + lane;
    const auto row = family.row(batch.gather(chunk.y), batch.gather(chunk.weight));
    total += batch.without_spares(family.log_normaliser(row));
  }
  return sum(total);
}

}  // namespace elbo::ELBO_TARGET
