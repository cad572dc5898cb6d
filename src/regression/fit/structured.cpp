#include "regression/fit/structured.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <stdexcept>
#include <utility>

#include "importance/weights.h"
#include "numeric/dense.h"
#include "regression/fit/collapsed.h"
#include "regression/fit/site_fitter.h"

namespace elbo {
namespace {

using Kind = Approximation::Kind;

// With sds below this, q(θ) is near normal and the globals depend on θ only through their mean.
constexpr double kNarrow = 0.1;
// More crossed effects than this keep the Gaussian that the sites give them.
constexpr Index kMostFittedCrossed = 100;
// An estimated error of this many posterior sds is grounds for a warning.
constexpr double kTolerableError = 0.25;
// So is this share of the sd that θ should have.
constexpr double kLeastSpread = 0.85;
// A gap of fewer nats moves θ so little that the weights can follow.
constexpr double kSmallGap = 10;

class StructuredFit {
 public:
  StructuredFit(const Problem& problem, const Settings& settings)
      : problem_(problem),
        settings_(settings),
        sites_(problem, settings),
        size_(problem.hyper.size()) {}

  Posterior run() {
    find_theta();
    if (settings_.correct && (!sites_.exact() || problem_.hyper.has_other_priors())) {
      correct();
    } else {
      integrate_theta();
    }
    posterior_.local = problem_.source.local_effects(
        problem_.hyper.at(posterior_.sample.theta.lazyProduct(posterior_.sample.weights)));
    posterior_.sweeps = sites_.sweeps();
    posterior_.report.trace.push_back(posterior_.report.elbo);
    return std::move(posterior_);
  }

 private:
  // Leaves the sites at their fixed point for the mode of q(θ).
  void find_theta() {
    Report& report = posterior_.report;
    problem_.workers.announce("finding the mode");
    mode_ = {settings_.start, Matrix(0, 0), Matrix(problem_.layout.globals(), 0), true};
    report.trace = sites_.warm_up(mode_.point);
    if (size_ > 0) {
      mode_ = find_mode([&](const Vector& point) { return sites_.slope(point); }, mode_.point,
                        settings_.curvature.size() > 0
                            ? settings_.curvature
                            : Matrix(sites_.rough_curvature(mode_.point).asDiagonal()),
                        settings_.max_iterations, settings_.tolerance,
                        [&](const Vector&) { report.trace.push_back(sites_.last_bound()); });
    }
    centre_ = sites_.fit(mode_.point);
    if (!std::isfinite(centre_.evidence)) throw std::domain_error("the likelihood is not finite");
    report.converged = mode_.converged && centre_.converged;
    const Matrix root = cholesky(mode_.curvature);
    theta_axes_ = pivoted_root(inverse_from_cholesky(root));
    if (size_ > 0) log_volume_ = -root.diagonal().array().log().sum();
    // So far the trace bounds log p(y, θ). A Gaussian q(θ) adds its volume, to second order.
    for (double& bound : report.trace)
      bound += log_volume_ + static_cast<double>(size_) * kLogRootTwoPi;
  }

  Proposal theta_proposal() const {
    return {size_, 0, mode_.point, theta_axes_, std::vector<Axis>(size_), log_volume_};
  }

  static std::vector<Index> wide_axes(const Proposal& proposal) {
    std::vector<Index> axes;
    for (Index j = 0; j < count(proposal.shapes); ++j) {
      if (j >= proposal.outer ||
          proposal.axes.col(j).head(proposal.outer).cwiseAbs().maxCoeff() > kNarrow) {
        axes.push_back(j);
      }
    }
    return axes;
  }

  double widest_sd(const Proposal& proposal) const {
    return size_ == 0 ? 0 : proposal.axes.topRows(size_).rowwise().norm().maxCoeff();
  }

  // How the globals' mean follows θ while the sites stand still.
  Matrix mean_slope(const Vector& point) const {
    Matrix changes(problem_.layout.globals(), size_);
    const Vector sds = theta_axes_.rowwise().norm().cwiseMin(0.5);
    for (Index j = 0; j < size_; ++j) {
      const Vector step = sds[j] * Vector::Unit(size_, j);
      changes.col(j) = (condition(problem_, problem_.hyper.at(point + step)).mean -
                        condition(problem_, problem_.hyper.at(point - step)).mean) /
                       (2 * sds[j]);
    }
    return changes;
  }

  double evidence_gap(const Vector& point) const {
    const bool wanted = settings_.correct && !problem_.layout.sparse.empty();
    return wanted ? problem_.source.evidence_gap(problem_.hyper.at(point)) : 0;
  }

  // q(θ) is free-form, and q(β, u | θ) is the Gaussian that the sites reach at each θ.
  void integrate_theta() {
    problem_.workers.announce("integrating over the scales");
    const Target target{[&](const Vector& point, const BatchMatrix&) {
                          Batch values;
                          values.fill(sites_.fit(point).evidence + evidence_gap(point));
                          return values;
                        },
                        sites_.exact()};
    Proposal proposal = theta_proposal();
    // The mode is that of the bound, and the gap may move it.
    if (evidence_gap(mode_.point) > kSmallGap) {
      std::vector<Index> axes(size_);
      std::iota(axes.begin(), axes.end(), 0);
      recentre(proposal, axes, target, problem_.workers);
      centre_ = sites_.fit(mode_.point = proposal.centre);
    }
    profile(proposal, wide_axes(proposal), target, problem_.workers);
    const double sweeps = sites_.exact() ? 0 : 100 * static_cast<double>(problem_.source.rows());
    const double cost = size_ == 0 ? kInfinity : 3 * condition_cost(problem_) + sweeps;
    const Approximation fitted =
        approximate(proposal, Sample(false), target, {cost}, problem_.workers);

    const bool linear = is_linear(fitted);
    const Draws draws = fitted.draws(problem_.layout.globals(), linear ? 0 : groups());
    double gap = 0;  // between the evidence and the bound, on average over θ
    Vector gaps = Vector::Zero(draws.outer.cols());
    if (linear) {
      place_linearly(draws, draws.inner, mode_.companion_slope);
      gap = centre_.evidence - centre_.bound;
    } else {
      place(draws, draws.inner, target, [&](Index group) {
        Conditional conditional = sites_.fit(draws.outer.col(group));
        gaps[group] = conditional.evidence - conditional.bound;
        return std::move(conditional.global);
      });
      gap = gaps.dot(group_weights(draws));
    }
    sites_.fit(mode_.point);
    record(fitted, draws, gap);
  }

  // Fits q to the exact posterior of θ and the globals, starting from the sites' Gaussian.
  void correct() {
    Workers& workers = problem_.workers;
    workers.announce("correcting the approximation");
    const Collapsed collapsed(problem_, centre_.global);
    const Target target = collapsed.target();
    const Matrix slope = mean_slope(mode_.point);
    Proposal proposal = joint_proposal(collapsed, slope);
    QuadratureEffort effort = collapsed.refine_rules(proposal);

    Sample first_look = pilot(proposal, target, workers);
    // With much data the posterior is normal, but the sites' small bias can be many of its sds.
    for (int round = 0; round < 3 && !is_close(first_look) && wide_axes(proposal).empty();
         ++round) {
      const double error = first_look.follow_shift(proposal);
      if (error < 0.05 || std::isinf(error)) break;
      first_look = pilot(proposal, target, workers);
    }
    const bool near =
        is_close(first_look) || is_matchable(first_look, collapsed.batch_cost(effort));
    if ((size_ > 0 || problem_.hyper.has_other_priors()) && !near) {
      std::vector<Index> axes;
      for (Index j = 0; j < size_ + problem_.layout.coefficients; ++j) {
        if (j < size_ || j >= count(proposal.shapes)) axes.push_back(j);
      }
      recentre(proposal, axes, target, workers);
      effort = collapsed.refine_rules(proposal);
      first_look = Sample(false);
    }
    const std::vector<Index> wide = wide_axes(proposal);
    profile(proposal, wide, target, workers);
    if (!wide.empty()) first_look = Sample(false);
    const double cost = collapsed.batch_cost(effort);
    const Approximation fitted = approximate(proposal, first_look, target, {cost}, workers);

    const bool linear = is_linear(fitted);
    const Draws draws = fitted.draws(0, linear ? 0 : groups());
    if (linear) {
      const Vector middle = fitted.proposal.centre.head(size_);
      const bool moved = size_ > 0;
      if (moved) centre_.global = condition(problem_, problem_.hyper.at(middle));
      mode_.point = middle;
      place_linearly(draws, collapsed.from_inner(draws.inner), mean_slope(middle));
    } else {
      place(draws, collapsed.from_inner(draws.inner), target, [&](Index group) {
        return size_ == 0 ? centre_.global
                          : condition(problem_, problem_.hyper.at(draws.outer.col(group)));
      });
    }
    collapsed.fit_residuals(linear ? fitted.draws(0, groups()) : draws,
                            linear ? 2 : std::clamp<Index>(fitted.sample.batches() / 16, 16, 64));
    record(fitted, draws, 0);

    // An error of ε nats that grows with the scales shifts them by about ε times their variance.
    Report& report = posterior_.report;
    const double sd = widest_sd(fitted.proposal);
    if (std::abs(effort.unresolved) * sd > kTolerableError) report.doubt = "quadrature";
    const double unchecked =
        fitted.kind == Kind::kUnchecked ? fitted.log_evidence - fitted.trace.back() : 0;
    const double skew = collapsed.sparse_error(fitted.proposal.centre.head(size_));
    if (unchecked * sd + skew > kTolerableError || is_pinched()) report.doubt = "crossed";
  }

  // Away from the mode, the sites fit the sparse effects less well, so the collapsed bound falls
  // too fast. The curvature at the mode has no such fault, since its sites were refitted.
  bool is_pinched() const {
    if (problem_.layout.sparse.empty()) return false;
    const GlobalSample& sample = posterior_.sample;
    const Matrix centred = sample.theta.colwise() - sample.theta * sample.weights;
    const Vector sds = (centred.cwiseAbs2() * sample.weights).cwiseSqrt();
    return (sds.array() < kLeastSpread * theta_axes_.rowwise().norm().array().min(0.5)).any();
  }

  // The scores follow θ by as much as refitting the sites moves the globals beyond `slope`.
  Proposal joint_proposal(const Collapsed& collapsed, const Matrix& slope) const {
    const Layout& layout = problem_.layout;
    const Index inner =
        layout.crossed_effects <= kMostFittedCrossed ? layout.globals() : layout.coefficients;
    const Matrix weak = collapsed.weak_directions();
    Proposal proposal{size_,
                      layout.globals(),
                      Vector::Zero(size_ + inner),
                      Matrix::Identity(size_ + inner, size_ + inner),
                      std::vector<Axis>(size_ + weak.cols()),
                      log_volume_};
    const Matrix following = centre_.global.root.transpose() * (mode_.companion_slope - slope);
    proposal.centre.head(size_) = mode_.point;
    proposal.axes.topLeftCorner(size_, size_) = theta_axes_;
    proposal.axes.bottomLeftCorner(inner, size_) =
        collapsed.to_inner(following).topRows(inner) * theta_axes_;
    if (weak.cols() > 0)
      proposal.axes.block(size_, size_, weak.rows(), weak.rows()) = complete_basis(weak);
    return proposal;
  }

  bool is_linear(const Approximation& fitted) const {
    return fitted.kind != Kind::kWeighted && widest_sd(fitted.proposal) <= kNarrow;
  }

  Index groups() const {
    if (condition_cost(problem_) > 1e6) return 64;
    return size_ > 2 ? 256 : 128;
  }

  static Vector group_weights(const Draws& draws) {
    Vector weights(draws.outer.cols());
    for (Index g = 0; g < weights.size(); ++g) {
      weights[g] = draws.weights.segment(draws.start[g], draws.start[g + 1] - draws.start[g]).sum();
    }
    return weights;
  }

  // Turns scores into globals, under each group's own Gaussian.
  void place(const Draws& draws, const Matrix& scores, const Target& target,
             const std::function<GlobalGaussian(Index)>& gaussian) {
    GlobalSample& sample =
        posterior_.sample = {Matrix(size_, scores.cols()), scores, draws.weights, draws.start};
    target.run(problem_.workers, draws.outer.cols(), [&](Index group) {
      const Index first = draws.start[group];
      const Index size = draws.start[group + 1] - first;
      sample.theta.middleCols(first, size) = draws.outer.col(group).replicate(1, size);
      sample.globals.middleCols(first, size) = gaussian(group).draw(scores.middleCols(first, size));
    });
  }

  // The same under the central Gaussian, moved along `slope`.
  void place_linearly(const Draws& draws, const Matrix& scores, const Matrix& slope) {
    posterior_.sample = {
        draws.outer,
        centre_.global.draw(scores) + slope * (draws.outer.colwise() - mode_.point),
        draws.weights,
        {0, scores.cols()}};
  }

  void record(const Approximation& fitted, const Draws& draws, double gap) {
    Report& report = posterior_.report;
    gap += evidence_gap(fitted.proposal.centre.head(size_));
    for (const double bound : fitted.trace) report.trace.push_back(bound - gap);
    report.elbo = report.trace.back();
    report.trace.pop_back();
    report.log_evidence = fitted.log_evidence;
    report.effective_draws = fitted.effective_draws;
    report.pareto_shape = fitted.pareto_shape;
    report.theta_points = effective_size(group_weights(draws));
    report.correction = fitted.kind == Kind::kClose      ? "moments"
                        : fitted.kind == Kind::kWeighted ? "weights"
                                                         : "centre";
    if (!fitted.enough) report.doubt = "weights";
  }

  const Problem& problem_;
  const Settings& settings_;
  SiteFitter sites_;
  Index size_;  // of θ
  Mode mode_;
  Conditional centre_;
  Matrix theta_axes_;
  double log_volume_ = 0;
  Posterior posterior_;
};

}  // namespace

Posterior fit_structured(const Problem& problem, const Settings& settings) {
  return StructuredFit(problem, settings).run();
}

}  // namespace elbo
