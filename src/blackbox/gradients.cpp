#include "blackbox/gradients.h"

#include <cmath>

#include "importance/weights.h"

namespace elbo {
namespace {

using LaneRow = Eigen::Matrix<double, 1, kLanes>;

// Σ add(batch), in an order that the threads do not change.
Vector sum_gradients(const Family& family, Index batches, Workers& workers,
                     const std::function<void(Index, Vector&)>& add) {
  std::vector<Vector> totals(task_count(batches, family.cost()), Vector::Zero(family.parameters()));
  for_batches(workers, batches, family.cost(), [&](Index b, Index task) { add(b, totals[task]); });
  for (Index task = 1; task < count(totals); ++task) totals[0] += totals[task];
  return totals[0];
}

struct Drawn {
  BatchMatrix x;
  BatchMatrix gradient;
  BatchMatrix signals;  // what multiplies each variable's score
};

// Each variable's signal is log w, less what cannot depend on that variable if `estimator` says so.
BatchMatrix signals(const Family& family, const Vector& phi, const BatchMatrix& x,
                    const BatchMatrix& blankets, const LaneRow& log_w, Index continuous) {
  if (blankets.size() == 0) return log_w.replicate(x.rows(), 1);
  BatchMatrix own = blankets - family.log_parts(phi, x);
  if (family.shape() != Shape::kMeanField) own.topRows(continuous) = log_w.replicate(continuous, 1);
  return own;
}

}  // namespace

Matrix step_noise(const Density& density, const Estimator& estimator, RandomStream& random) {
  const bool scored = estimator.score || density.discrete() > 0;
  // Weights within a small sample would bias the step towards the ELBO's.
  const Index size = estimator.alpha != 1 ? 256 : scored ? 32 : 16;
  Matrix noise(density.size(), size);
  for (Index i = 0; i < size; ++i) {
    const bool mirror = !scored && estimator.mirrored && i % 2 == 1;
    for (Index j = 0; j < noise.rows(); ++j)
      noise(j, i) = mirror ? -noise(j, i - 1) : random.normal();
  }
  return noise;
}

Estimate estimate_bound(const Density& density, const Family& family, const Vector& phi,
                        const Matrix& noise, const Estimator& estimator, Workers& workers) {
  const Index continuous = density.continuous();
  const bool elbo = estimator.alpha == 1;
  const bool scored = estimator.score || density.discrete() > 0;
  const bool path_only = estimator.path_only && elbo;
  const auto n = static_cast<double>(noise.cols());
  std::vector<Drawn> drawn(noise.cols() / kLanes);
  Vector log_w(noise.cols());
  for_batches(workers, count(drawn), density.facts().cost + family.cost(), [&](Index b, Index) {
    Drawn& own = drawn[b];
    own.x = batch_of(noise, b);
    const Batch log_q = family.draw(phi, own.x);
    BatchMatrix blankets;
    const Batch log_p =
        density.evaluate(own.x, {estimator.score ? nullptr : &own.gradient,
                                 scored && elbo && estimator.blankets ? &blankets : nullptr});
    const LaneRow ratio = (as_array(log_p) - as_array(log_q)).transpose();
    log_w.segment<kLanes>(b * kLanes) = ratio.transpose();
    if (scored) own.signals = signals(family, phi, own.x, blankets, ratio, continuous);
  });

  const double power = 1 - estimator.alpha;
  const double value = elbo ? log_w.mean() : log_mean_exp(power * log_w) / power;
  if (!std::isfinite(value)) return {-kInfinity, Vector::Zero(phi.size())};
  const Vector weights =
      elbo ? Vector::Constant(log_w.size(), 1 / n) : normalised_weights(power * log_w);
  const auto weights_of = [&](Index b) -> LaneRow {
    return weights.segment<kLanes>(b * kLanes).transpose();
  };

  Vector mean_signals = Vector::Zero(density.size());
  for (Index b = 0; scored && b < count(drawn); ++b) {
    // Rényi's gradient is α / (1 - α) times the weighted mean of the score.
    if (!elbo)
      drawn[b].signals = (n * estimator.alpha / power * weights_of(b)).replicate(density.size(), 1);
    if (estimator.baseline) mean_signals += drawn[b].signals.rowwise().sum() / n;
  }

  return {value, sum_gradients(family, count(drawn), workers, [&](Index b, Vector& total) {
            const Drawn& own = drawn[b];
            if (scored) {
              // Taking out the mean of all n and dividing by n - 1 takes out that of the others.
              const BatchMatrix centred =
                  (own.signals.colwise() - mean_signals) / (estimator.baseline ? n - 1 : n);
              family.add_discrete_score(phi, own.x, centred, total);
              if (estimator.score) return family.add_continuous_score(phi, own.x, centred, total);
            }
            BatchMatrix outputs(continuous + 1, kLanes);
            outputs << own.gradient, LaneRow::Constant(path_only ? 0 : 1);
            if (path_only) outputs.topRows(continuous) -= family.log_slope(phi, own.x);
            outputs.array().rowwise() *= weights_of(b).array();
            family.add_path_gradient(phi, batch_of(noise, b), outputs, total);
          })};
}

Estimate estimate_cover(const WeightedDraws& sample, const Family& family, const Vector& phi,
                        double alpha, Workers& workers) {
  const Matrix log_q =
      map_draws(sample.draws, 1, family.cost(), workers, [&](const BatchMatrix& x) -> BatchMatrix {
        return family.log_parts(phi, x).colwise().sum();
      });
  const Vector log_ratios = log_q.transpose() - sample.log_densities;
  const Vector tilted = sample.weights.array().log() + alpha * log_ratios.array();
  const double value = alpha == 0 ? sample.weights.dot(log_ratios) : log_sum_exp(tilted) / alpha;
  Vector weights = Vector::Zero(padded(tilted.size()));
  weights.head(tilted.size()) = normalised_weights(tilted);
  return {value,
          sum_gradients(family, weights.size() / kLanes, workers, [&](Index b, Vector& total) {
            const BatchMatrix x = batch_of(sample.draws, b);
            const BatchMatrix each =
                weights.segment<kLanes>(b * kLanes).transpose().replicate(x.rows(), 1);
            family.add_continuous_score(phi, x, each, total);
            family.add_discrete_score(phi, x, each, total);
          })};
}

}  // namespace elbo
