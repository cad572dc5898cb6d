#include "blackbox/fit.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "importance/weights.h"

namespace elbo {
namespace {

// One mode's share of a density: p × N_k / Σ N_j, for the frames' Gaussians. The shares sum to p,
// so each can be corrected alone, and they need not be far apart.
class Share final : public Density {
 public:
  Share(const Density& whole, const std::vector<Variational>& modes, Index own)
      : Density(whole.facts()), whole_(whole), modes_(modes), own_(own) {
    for (const Variational& mode : modes) facts_.cost += 4 * mode.frame.cost();
  }

  Batch evaluate(const BatchMatrix& x, const Request& request) const override {
    Batch values = whole_.evaluate(x, request);
    std::vector<BatchMatrix> whitened;
    Matrix logs(count(modes_), kLanes);
    for (Index j = 0; j < logs.rows(); ++j) {
      whitened.push_back(modes_[j].frame.whiten(x));
      logs.row(j) = standard_log_density(whitened[j]) - modes_[j].frame.log_volume();
    }
    for (Index lane = 0; lane < kLanes; ++lane) {
      logs.col(lane).array() -= log_sum_exp(logs.col(lane));
      values[lane] += logs(own_, lane);
    }
    for (Index j = 0; request.gradient != nullptr && j < logs.rows(); ++j) {
      request.gradient->array() += modes_[j].frame.push(whitened[j]).array().rowwise() *
                                   (logs.row(j).array().exp() - (j == own_ ? 1 : 0));
    }
    mark_failures(values, request.gradient);
    return values;
  }

 private:
  const Density& whole_;
  const std::vector<Variational>& modes_;
  Index own_;
};

// A q for each start, the best first, less those that are negligible or have run into another.
std::vector<Variational> fit_modes(const Density& density, const Starts& starts,
                                   const Method& method, Workers& workers) {
  const Matrix states = starts.points.col(0).tail(density.discrete());
  std::vector<std::pair<double, Variational>> fitted;
  for (const Frame& frame : starts.frames) {
    Variational q = maximise_bound(density, frame, states, method, workers);
    fitted.emplace_back(starts.frames.size() > 1 ? q.bound(density, workers) : 0, std::move(q));
  }
  std::stable_sort(fitted.begin(), fitted.end(),
                   [](const auto& a, const auto& b) { return a.first > b.first; });
  std::vector<Variational> modes;
  for (const auto& [bound, q] : fitted) {
    const auto repeats = [&frame = q.frame](const Variational& other) {
      return overlap(frame, other.frame);
    };
    if (bound < fitted[0].first - kNegligible || std::any_of(modes.begin(), modes.end(), repeats))
      continue;
    modes.push_back(q);
  }
  return modes;
}

Outcome correct_modes(const Density& density, const std::vector<Variational>& modes,
                      const Method& method, Workers& workers) {
  std::vector<Outcome> parts;
  Vector evidences(count(modes));
  Vector bounds(count(modes));
  for (Index k = 0; k < count(modes); ++k) {
    parts.push_back(correct(Share(density, modes, k), modes[k], {}, method, workers));
    evidences[k] = parts[k].report.log_evidence;
    bounds[k] = parts[k].report.elbo;
  }
  const Vector shares = normalised_weights(evidences);
  Outcome whole{Matrix(density.size(), 0), Vector(), parts[0].report};
  for (Index k = 0; k < count(parts); ++k) {
    const Outcome& part = parts[k];
    const Index size = part.weights.size();
    whole.draws.conservativeResize(Eigen::NoChange, whole.draws.cols() + size);
    whole.draws.rightCols(size) = part.draws;
    whole.weights.conservativeResize(whole.draws.cols());
    whole.weights.tail(size) = shares[k] * part.weights;
    if (shares[k] > 1e-3 && !part.report.doubt.empty()) whole.report.doubt = part.report.doubt;
  }
  whole.report.elbo = log_sum_exp(bounds);
  whole.report.log_evidence = log_sum_exp(evidences);
  whole.report.modes = (shares.array() > 1e-3).count();
  return whole;
}

}  // namespace

Outcome fit_blackbox(Density& density, const Guess& guess, const Method& method, Workers& workers) {
  workers.announce("looking for the modes");
  const Starts starts = find_starts(density, guess, method, workers);

  // A divergence that covers the posterior needs draws of it, which the default method supplies.
  const bool covering = method.estimator.alpha < 0.5;
  const Method first = covering ? method.plain(density) : method;
  workers.announce("raising the bound");
  const std::vector<Variational> modes = fit_modes(density, starts, first, workers);
  if (!first.correct) return uncorrected(density, modes[0], workers);

  Outcome outcome =
      modes.size() > 1 ? correct_modes(density, modes, first, workers)
                       : correct(density, modes[0],
                                 density.discrete() > 0 ? starts.points : Matrix(), first, workers);
  if (!starts.all_found) {
    // They may be points on one ridge, along which chains can pass from each to all the others.
    Matrix centres(density.size(), count(starts.frames));
    for (Index k = 0; k < centres.cols(); ++k) centres.col(k) = starts.frames[k].centre();
    outcome.report.doubt = "modes";
    Outcome whole =
        correct(density, gaussian(density, modes[0].frame, {}), centres, first, workers);
    if (whole.report.doubt.empty()) {
      whole.report.trace = outcome.report.trace;
      whole.report.elbo = outcome.report.elbo;
      whole.report.converged = outcome.report.converged;
      outcome = std::move(whole);
    }
  }
  // A search that stalled at a wall matters no more once its correction has been judged.
  if (count(modes[0].trace) < method.max_iterations) outcome.report.converged = true;
  if (!covering) return outcome;

  workers.announce("covering the posterior");
  const Outcome own = uncorrected(
      density, cover(density, outcome.draws, outcome.weights, method, workers), workers);
  Report report = outcome.report;
  report.elbo = own.report.elbo;
  report.trace.push_back(report.elbo);
  report.converged = report.converged && own.report.converged;
  if (!method.correct) {
    outcome = own;
    report.correction = own.report.correction;
  }
  outcome.report = report;
  return outcome;
}

}  // namespace elbo
