#include "regression/fit/mean_field.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "importance/free_form.h"
#include "importance/weights.h"
#include "numeric/dense.h"
#include "numeric/quasi_random.h"
#include "regression/fit/site_fitter.h"
#include "regression/model/block_algebra.h"

namespace elbo {
namespace {

constexpr Index kDraws = 4096;
constexpr Index kCovariancePoints = 256;
constexpr Index kFamilyPoints = 128;

// to += share × from, for the parts of θ that the Gaussian factors depend on.
void add_natural(Theta& to, double share, const Theta& from) {
  for (Index f = 0; f < count(to.precision); ++f) {
    for (Index i = 0; i < count(to.precision[f]); ++i)
      to.precision[f][i] += share * from.precision[f][i];
  }
  to.site_scale += share * from.site_scale;
}

Theta zeroed(Theta theta) {
  add_natural(theta, -1, Theta(theta));
  return theta;
}

class MeanField {
 public:
  MeanField(const Problem& problem, const Settings& settings)
      : problem_(problem),
        settings_(settings),
        start_(settings.start),
        covariance_(start_.head(problem.hyper.covariance_size())),
        family_(start_.tail(problem.hyper.family_size())),
        unit_(start_sites(problem, start_)),
        expected_(problem.hyper.at(start_)) {}

  Posterior run() {
    problem_.workers.announce("coordinate ascent");
    Posterior posterior;
    Report& report = posterior.report;
    std::vector<double>& trace = report.trace;
    report.converged = false;
    Theta previous = expected_;
    double step = 1;
    for (int retreats = 0; count(trace) < settings_.max_iterations && retreats < 60;) {
      const double bound = sweep();
      // Only a step on sites that are not exact can overshoot. Half of it is then taken back.
      if (!trace.empty() && !(bound >= trace.back())) {
        report.converged = bound > trace.back() - settings_.tolerance / 100;
        if (report.converged) break;
        problem_.source.retreat();
        expected_ = halfway(previous, expected_);
        step = std::max(0.05, step / 2);
        ++retreats;
        continue;
      }
      trace.push_back(bound);
      report.converged = remaining_gain(trace) < settings_.tolerance / 100;
      if (report.converged || count(trace) == settings_.max_iterations) break;
      previous = std::exchange(expected_, expectation());
      update_sites(step);
      step = std::min(1.0, 1.2 * step);
    }
    report.elbo = trace.back();
    posterior.sweeps = count(trace);
    posterior.local = problem_.source.decoupled_effects(expected_, moments_);
    posterior.sample = sample();
    report.theta_points = family_.points.rows() > 0 ? effective_size(family_.weights) : kDraws;
    return posterior;
  }

 private:
  // The gains shrink by a steady ratio near the optimum, so what is left is a geometric series.
  static double remaining_gain(const std::vector<double>& trace) {
    const Index last = count(trace) - 1;
    if (last < 2) return kInfinity;
    const double gain = trace[last] - trace[last - 1];
    const double before = trace[last - 1] - trace[last - 2];
    if (gain == 0) return 0;
    return gain < before ? gain * before / (before - gain) : kInfinity;
  }

  Theta halfway(const Theta& a, const Theta& b) const {
    Theta middle = zeroed(a);
    add_natural(middle, 0.5, a);
    add_natural(middle, 0.5, b);
    problem_.hyper.gather_chain(middle);
    return middle;
  }

  Theta at(const Vector& covariance, const Vector& family) const {
    Vector point(start_.size());
    point.head(covariance.size()) = covariance;
    point.tail(family.size()) = family;
    return problem_.hyper.at(point);
  }
  Theta at_covariance(const Vector& point) const {
    return at(point, start_.tail(family_.points.rows()));
  }
  Theta at_family(const Vector& point) const {
    return at(start_.head(covariance_.points.rows()), point);
  }

  // Updates the Gaussian factors, then those of θ, and returns the bound. The best means solve the
  // joint system, and each best precision is that system's own diagonal block. Each factor of θ is
  // proportional to exp E log p, so its share of the bound is its log normaliser.
  double sweep() {
    const Layout& layout = problem_.layout;
    global_ = condition(problem_, expected_);
    global_.root = cholesky(decoupled_precision());
    const Matrix covariance = inverse_from_cholesky(global_.root);
    moments_ = global_moments(global_.mean, covariance, layout);
    const LocalSummary local =
        problem_.source.marginalise(expected_, moments_, Coupling::kNone, true);
    second_moments_ = with_crossed_moments(local.second_moments, global_.mean, covariance, layout);
    if (!std::isfinite(global_.log_normaliser)) return kNaN;
    fit_covariance(kCovariancePoints);
    fit_family();

    // The entropy of each Gaussian variable and the prior of each coefficient, less 2π's that
    // cancel.
    const Eigen::ArrayXd precision = problem_.hyper.coefficient_precision();
    const Eigen::ArrayXd squares =
        (covariance.diagonal() + global_.mean.cwiseAbs2()).tail(layout.coefficients);
    const auto variables = static_cast<double>(layout.first_effect.back() + layout.coefficients);
    return covariance_.log_normaliser + family_.log_normaliser - local.log_root_precision -
           global_.log_root_precision() +
           (variables + (precision.log() - precision * squares).sum()) / 2;
  }

  Matrix decoupled_precision() const {
    const Layout& layout = problem_.layout;
    const Matrix whole =
        expected_.site_scale * lower_triangle(problem_.source.global_sums(), layout);
    Matrix blocks = Matrix::Zero(whole.rows(), whole.cols());
    const auto keep = [&](Index at, Index size) {
      blocks.block(at, at, size, size) = whole.block(at, at, size, size);
    };
    for (const auto& [factor, width, first] : layout.crossed) {
      for (Index level = 0; level < layout.sizes[factor].levels; ++level)
        keep(first + level * width, width);
    }
    keep(layout.crossed_effects, layout.coefficients);
    add_global_prior(problem_, expected_, blocks);
    return blocks;
  }

  void fit_covariance(Index points) {
    covariance_.fit(
        [&](const Vector& point) {
          const Theta theta = at_covariance(point);
          return theta.log_covariance_prior +
                 Hyperparameters::expected_log_density(theta, second_moments_);
        },
        points);
  }

  void fit_family() {
    const RowSource& source = problem_.source;
    const ResponseTraits& traits = problem_.hyper.traits();
    // Against sites scaled to nothing, the score is the expected log likelihood kernel.
    const auto kernel = [&](const Theta& theta) {
      return source.score({{theta.family}, {1.0}, 0}, Divergence::kReverse).bound;
    };
    const double unit_kernel = traits.proportional ? kernel(unit_) : 0;
    const double unit_normaliser = traits.quadratic ? source.log_normaliser(unit_.family) : 0;
    const double rows = traits.quadratic ? counted_rows(source) : 0;
    family_.fit(
        [&](const Vector& point) {
          const Theta theta = at_family(point);
          const double normaliser = traits.quadratic
                                        ? unit_normaliser - rows * std::log(theta.family[0])
                                        : source.log_normaliser(theta.family);
          return theta.log_family_prior + normaliser +
                 (traits.proportional ? theta.site_scale * unit_kernel : kernel(theta));
        },
        kFamilyPoints);
  }

  Theta expectation() const {
    Theta mean = zeroed(expected_);
    for (Index i = 0; i < covariance_.weights.size(); ++i) {
      if (covariance_.weights[i] > 0)
        add_natural(mean, covariance_.weights[i], at_covariance(covariance_.points.col(i)));
    }
    mean.site_scale = 0;
    for (Index i = 0; i < family_.weights.size(); ++i) {
      mean.site_scale += family_.weights[i] * at_family(family_.points.col(i)).site_scale;
    }
    problem_.hyper.gather_chain(mean);
    return mean;
  }

  // A natural gradient step on the log likelihood, averaged over the family's parameters.
  void update_sites(double step) {
    SiteTarget target = SiteTarget::at(unit_);
    if (!problem_.hyper.traits().proportional) {
      target = {{}, {}, 1};
      for (Index i = 0; i < family_.weights.size(); ++i) {
        target.parameters.push_back(at_family(family_.points.col(i)).family);
        target.weights.push_back(family_.weights[i]);
      }
    }
    problem_.source.propose_sites(target, Divergence::kReverse);
    problem_.source.advance(step);
  }

  GlobalSample sample() {
    fit_covariance(kDraws);
    const Index globals = problem_.layout.globals();
    GlobalSample result{Matrix(start_.size(), kDraws),
                        global_.draw(standardised_points({start_.size(), globals}, kDraws)),
                        Vector(kDraws),
                        {0, kDraws}};
    for (Index i = 0; i < kDraws; ++i) {
      const Index a = i % covariance_.weights.size();
      const Index b = i * family_.weights.size() / kDraws;
      result.theta.col(i).head(covariance_.points.rows()) = covariance_.points.col(a);
      result.theta.col(i).tail(family_.points.rows()) = family_.points.col(b);
      result.weights[i] = covariance_.weights[a] * family_.weights[b];
    }
    result.weights /= result.weights.sum();
    return result;
  }

  const Problem& problem_;
  const Settings& settings_;
  Vector start_;
  FreeForm covariance_;
  FreeForm family_;
  Theta unit_;
  Theta expected_;  // the expected precisions and site scale
  GlobalGaussian global_;
  GlobalRows moments_;
  std::vector<Matrix> second_moments_;
};

}  // namespace

Posterior fit_mean_field(const Problem& problem, const Settings& settings) {
  return MeanField(problem, settings).run();
}

}  // namespace elbo
