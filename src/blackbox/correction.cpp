#include "blackbox/correction.h"

#include <cmath>
#include <utility>

#include "blackbox/hamiltonian.h"
#include "importance/approximation.h"
#include "numeric/quasi_random.h"

namespace elbo {
namespace {

constexpr Index kMostForFlow = 30;
constexpr Index kMostProfiled = 30;
constexpr double kLeastEffectiveDraws = 2000;

Vector even_weights(Index size) { return Vector::Constant(size, 1 / static_cast<double>(size)); }

Report report_of(const Density& density, const Variational& q, Workers& workers) {
  Report report;
  report.elbo = report.log_evidence = q.bound(density, workers);
  report.trace = q.trace;
  report.converged = q.converged;
  return report;
}

// Weights can hide a tail that the draws never reach, so they must be plainly good to pass.
bool reweigh(const Density& density, const Frame& frame, Outcome& outcome, Workers& workers) {
  const Index size = density.continuous();
  if (density.discrete() > 0 || size > kMostDense) return false;
  const Target target{[&](const Vector&, const BatchMatrix& x) { return density.evaluate(x, {}); },
                      true};
  Proposal proposal{0, size, frame.centre(), frame.root(), {}, frame.log_volume()};
  Sample first_look(false);
  first_look.extend(32, proposal, target, workers);
  if (!(first_look.log_spread() < 1)) return false;
  // Axes with a shape, even a normal one, are the ones that a sample defends with heavier tails.
  proposal.shapes.resize(size);
  if (size <= kMostProfiled && first_look.weight_spread() > 0.2) {
    std::vector<Index> axes(size);
    for (Index j = 0; j < size; ++j) axes[j] = j;
    profile(proposal, axes, target, workers);
    // An axis that grew this much may never have fallen off, as in an improper posterior.
    const auto is_endless = [](const Axis& axis) { return !(axis.scale() < 6); };
    if (std::any_of(proposal.shapes.begin(), proposal.shapes.end(), is_endless)) return false;
    first_look = Sample(false);
  }
  const Approximation fitted =
      approximate(proposal, first_look, target, {density.facts().cost, 2048}, workers);
  const bool weighted = fitted.kind == Approximation::Kind::kWeighted;
  if (weighted) {
    const double largest = fitted.sample.weights().maxCoeff();
    const bool light_tail = !(fitted.pareto_shape > 0.5) || largest < 0.001;
    if (!(fitted.effective_draws > kLeastEffectiveDraws) || !light_tail || largest > 0.004)
      return false;
  }
  Draws draws = fitted.draws(0, 0);
  outcome.draws = std::move(draws.inner);
  outcome.weights = draws.weights / draws.weights.sum();
  outcome.report.correction = weighted ? "weights" : "moments";
  outcome.report.log_evidence = fitted.log_evidence;
  outcome.report.effective_draws = fitted.effective_draws;
  outcome.report.pareto_shape = fitted.pareto_shape;
  return true;
}

void move(const Density& density, const Frame& frame, const Matrix& starts, double budget,
          const Method& method, Outcome& outcome, Workers& workers) {
  Moved moved = move_to_posterior(density, frame, starts, budget, method.seed, workers);
  outcome.weights = even_weights(moved.draws.cols());
  outcome.draws = std::move(moved.draws);
  outcome.report.correction = "moves";
  outcome.report.log_evidence = moved.log_evidence;
  outcome.report.effective_draws = moved.effective_draws;
  if (!moved.trusted) outcome.report.doubt = moved.divergent >= 0.002 ? "curvature" : "mixing";
}

// Any q but a Gaussian is corrected in the coordinates of its own noise.
Outcome attempt(const Density& density, const Variational& q, const Matrix& others, double budget,
                const Method& method, Workers& workers) {
  Outcome outcome{{}, {}, report_of(density, q, workers)};
  const Index size = density.continuous();
  const Matrix noise = normal_points({0, density.size()}, {0, 8 * kLanes});
  Matrix starts = q.draws(noise, workers);
  for (Index i = 0; i < others.cols(); ++i) starts.col(i) = others.col(i);
  // Weights would not notice that `others` are out of q's reach, but chains from there do.
  if (q.is_gaussian()) {
    if (others.cols() > 0 || !reweigh(density, q.frame, outcome, workers))
      move(density, q.frame, starts, budget, method, outcome, workers);
    return outcome;
  }
  const Framed framed(density, q.frame);
  const Transported pulled_back(framed, q.family->sampler(), q.phi);
  const Frame unit(*density.facts().kernels, Vector::Zero(size), Vector::Ones(size));
  starts.topRows(size) = noise.topRows(size);
  if (!reweigh(pulled_back, unit, outcome, workers))
    move(pulled_back, unit, starts, budget, method, outcome, workers);
  outcome.draws.topRows(size) = q.draws(outcome.draws, workers).topRows(size);
  return outcome;
}

}  // namespace

Outcome correct(const Density& density, const Variational& q, const Matrix& others,
                const Method& method, Workers& workers) {
  // Some seconds, or for a large model some tens of thousands of batches.
  const double budget = std::max(5e9, 2e4 * density.facts().cost);
  const bool can_flow = !method.shape && others.cols() == 0 && density.size() <= kMostForFlow;
  workers.announce("correcting the approximation");
  Outcome first = attempt(density, q, others, can_flow ? budget / 5 : budget, method, workers);
  if (first.report.doubt.empty() || !can_flow) return first;

  workers.announce("fitting a flow");
  Method richer = method.plain(density);
  richer.shape = Shape::kFlow;
  Variational flow = maximise_bound(density, q.frame, {}, richer, workers);
  flow.trace.insert(flow.trace.begin(), q.trace.begin(), q.trace.end());
  flow.converged = q.converged;
  workers.announce("correcting the flow");
  Outcome second = attempt(density, flow, others, budget, method, workers);
  const bool better =
      second.report.doubt.empty() || second.report.effective_draws > first.report.effective_draws;
  return better ? second : first;
}

Outcome uncorrected(const Density& density, const Variational& q, Workers& workers) {
  const Index size = density.size() > 2000 ? 1024 : 4096;
  return {q.draws(standardised_points({0, density.size()}, size), workers), even_weights(size),
          report_of(density, q, workers)};
}

}  // namespace elbo
