#include "regression/fit/site_fitter.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "numeric/dense.h"
#include "regression/model/block_algebra.h"

namespace elbo {
namespace {

constexpr double kSmallestStep = 0.05;

Vector nudged(Vector point, Index i, double by) {
  point[i] += by;
  return point;
}

}  // namespace

Theta start_sites(const Problem& problem, const Vector& point) {
  const Hyperparameters& hyper = problem.hyper;
  Theta theta = hyper.at(point);
  if (hyper.traits().proportional) theta.family[0] = theta.site_scale = 1;
  problem.source.propose_sites(SiteTarget::at(theta), Divergence::kReverse);
  problem.source.advance(1);
  return theta;
}

double counted_rows(const RowSource& source) {
  return source.log_normaliser({1.0}) - source.log_normaliser({std::exp(1.0)});
}

SiteFitter::SiteFitter(const Problem& problem, const Settings& settings)
    : problem_(problem), settings_(settings) {
  const Theta unit = start_sites(problem, settings.start);
  if (!exact()) return;
  unit_normaliser_ = problem.source.log_normaliser(unit.family);
  counted_rows_ = counted_rows(problem.source);
  exact_kernel_ = problem.source.score(SiteTarget::at(unit), Divergence::kReverse).bound;
}

double SiteFitter::exact_remainder(const Theta& theta) const {
  return theta.site_scale * exact_kernel_ + unit_normaliser_ +
         counted_rows_ * std::log(theta.site_scale) / 2;
}

std::vector<Matrix> SiteFitter::marginalise(const Theta& theta, const GlobalGaussian& global) {
  ++sweeps_;
  const Matrix covariance = inverse_from_cholesky(global.root);
  const LocalSummary local = problem_.source.marginalise(
      theta, global_moments(global.mean, covariance, problem_.layout), Coupling::kFull, !exact());
  return with_crossed_moments(local.second_moments, global.mean, covariance, problem_.layout);
}

// With r the ratio of each row's likelihood to its site and Z the normaliser of prior × sites, the
// bound is log Z + Σ E log r, and expectation propagation's evidence is log Z + Σ log E r.
Conditional SiteFitter::iterate(const Theta& theta, Divergence divergence, double tolerance,
                                std::vector<double>* trace) {
  RowSource& source = problem_.source;
  const SiteTarget target = SiteTarget::at(theta);
  const bool forward = divergence == Divergence::kForward;
  const double constant = theta.log_prior() + source.log_normaliser(theta.family);
  Conditional last{{}, -kInfinity, -kInfinity, {}, false};
  Vector last_move;
  double last_change = kInfinity;
  double last_gain = 0;
  int retreats = 0;
  step_ = std::min(1.0, 1.5 * step_);
  for (Index sweep = 0; sweep < settings_.max_iterations && retreats < 40; ++sweep) {
    Conditional now{condition(problem_, theta), kNaN, kNaN, {}, false};
    if (std::isfinite(now.global.log_normaliser)) {
      now.second_moments = marginalise(theta, now.global);
      const Score score = source.propose_sites(target, divergence);
      now.bound = now.global.log_normaliser + score.bound + constant;
      now.evidence = forward ? now.global.log_normaliser + score.evidence + constant : now.bound;
    }
    const double gain = now.evidence - last.evidence;
    if (!std::isfinite(now.evidence) || (!forward && gain < -tolerance)) {
      if (sweep == 0) return now;
      source.retreat();
      step_ = std::max(kSmallestStep, step_ / 2);
      ++retreats;
      continue;
    }
    if (trace != nullptr) trace->push_back(now.bound);
    if (sweep > 0) {
      // In standard deviations, so that its square is in nats. Steps that swing back are damped.
      const Vector move = now.global.root.transpose() * (now.global.mean - last.global.mean);
      // A row that changes its rule back and forth makes gains that cancel.
      const double net = std::min(std::abs(gain), std::abs(gain + std::exchange(last_gain, gain)));
      const double change = std::max(net, move.squaredNorm()) / (step_ * step_);
      now.converged = change < tolerance;
      if (now.converged) return now;
      const bool swung = sweep > 1 && last_move.size() > 0 && change > 0.3 * last_change &&
                         move.dot(last_move) < 0;
      step_ = swung ? std::max(kSmallestStep, 0.6 * step_) : std::min(1.0, 1.1 * step_);
      last_move = move;
      last_change = change;
    }
    source.advance(step_);
    last = std::move(now);
  }
  return last;
}

std::vector<double> SiteFitter::warm_up(const Vector& point) {
  std::vector<double> trace;
  if (!exact()) iterate(problem_.hyper.at(point), Divergence::kReverse, 4, &trace);
  return trace;
}

Conditional SiteFitter::fit(const Vector& point) {
  const Theta theta = problem_.hyper.at(point);
  if (!exact()) return iterate(theta, settings_.divergence, settings_.tolerance, nullptr);
  Conditional result{condition(problem_, theta), 0, 0, {}};
  result.bound = result.evidence =
      result.global.log_normaliser + exact_remainder(theta) + theta.log_prior();
  return result;
}

// The part of the evidence that the family's parameters change while q stands still.
double SiteFitter::family_term(const Theta& theta, double site_scale) const {
  if (exact()) return condition(problem_, theta).log_normaliser + exact_remainder(theta);
  const Score score =
      problem_.source.score({{theta.family}, {1.0}, site_scale}, settings_.divergence);
  return (settings_.divergence == Divergence::kForward ? score.evidence : score.bound) +
         problem_.source.log_normaliser(theta.family);
}

// At their fixed point the evidence is stationary in the sites, so its gradient can hold q still.
Slope SiteFitter::slope(const Vector& point) {
  constexpr double kNudge = 1e-4;
  const Hyperparameters& hyper = problem_.hyper;
  const Theta theta = hyper.at(point);
  Conditional conditional = fit(point);
  last_bound_ = conditional.bound;
  Slope result{conditional.evidence, Vector::Constant(point.size(), kNaN), conditional.global.mean};
  if (!std::isfinite(result.value)) return result;
  if (exact()) conditional.second_moments = marginalise(theta, conditional.global);
  for (Index i = 0; i < point.size(); ++i) {
    const auto moved = [&](double by) {
      const Theta near = hyper.at(nudged(point, i, by));
      return near.log_prior() +
             (i < hyper.covariance_size()
                  ? Hyperparameters::expected_log_density(near, conditional.second_moments)
                  : family_term(near, theta.site_scale));
    };
    result.gradient[i] = (moved(kNudge) - moved(-kNudge)) / (2 * kNudge);
  }
  return result;
}

Vector SiteFitter::rough_curvature(const Vector& point) const {
  constexpr double kNudge = 0.1;
  const Hyperparameters& hyper = problem_.hyper;
  const double site_scale = hyper.at(point).site_scale;
  Vector curvature(point.size());
  for (Index i = 0; i < point.size(); ++i) {
    const auto moved = [&](double by) {
      const Theta near = hyper.at(nudged(point, i, by));
      return i < hyper.covariance_size() ? condition(problem_, near).log_normaliser
                                         : family_term(near, site_scale);
    };
    const double bend = std::abs(2 * moved(0) - moved(kNudge) - moved(-kNudge)) / (kNudge * kNudge);
    curvature[i] = bend > 1 ? bend : 1;
  }
  return curvature;
}

}  // namespace elbo
