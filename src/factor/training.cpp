#include "factor/training.h"

#include <algorithm>
#include <cmath>

#include "blackbox/density.h"
#include "factor/refinement.h"
#include "numeric/dense.h"
#include "numeric/random.h"
#include "optimize/restarts.h"
#include "optimize/stochastic.h"

namespace elbo {
namespace {

constexpr Index kRowsToJudge = 2000;
constexpr Index kMostStarts = 5;

// Whether the bound is slack, and quadrature can do better. For numbers alone it is tight.
bool is_refined(const FactorModel& model) {
  return model.hidden == 0 && model.numbers < model.columns();
}

// Evenly spread through the data, which may be sorted.
Index spread_row(const FactorRows& rows, Index i, Index size) {
  return i * rows.values.cols() / size;
}

class Trainer {
 public:
  Trainer(const Autoencoder& autoencoder, const FactorRows& rows, const Training& training,
          Index start, Workers& workers)
      : autoencoder_(autoencoder),
        rows_(rows),
        training_(training),
        workers_(workers),
        random_(training.seed, start),
        size_(static_cast<double>(rows.values.cols())) {}

  Trained run() { return climb(first_weights(), 0); }

  // Trains all but the first `frozen` weights.
  Trained climb(const Vector& start, Index frozen) {
    const auto thawed = [&](const Vector& weights) {
      Estimate result = estimate(weights);
      result.gradient.head(frozen).setZero();
      return result;
    };
    const NoisyProblem problem{thawed,
                               {},
                               [this](const Vector& a, const Vector& b) { return close(a, b); },
                               autoencoder_.model().hidden > 0 ? 0.2 : 0.5};
    const Ascent ascent = ascend(problem, Optimizer::kAdam, start, training_.max_iterations);
    Trained trained{ascent.point, {}};
    for (const double bound : ascent.trace) trained.report.trace.push_back(size_ * bound);
    trained.report.converged = ascent.converged;
    trained.report.elbo = size_ * judged(ascent.point);
    return trained;
  }

 private:
  // Small enough to start from independent columns, and large enough to tell the units apart.
  Vector first_weights() {
    const FactorModel& model = autoencoder_.model();
    const Index loadings = model.columns() * model.last_inputs();
    Vector weights = Vector::Zero(autoencoder_.weights());
    for (Index i = 0; i < (model.hidden > 0 ? weights.size() : loadings); ++i) {
      weights[i] = random_.normal() *
                   (i < loadings ? 0.1 : 0.5 / std::sqrt(static_cast<double>(model.columns())));
    }
    if (model.hidden > 0)
      weights.tail(model.hidden * (model.factors + 1)) *=
          2 * std::sqrt(static_cast<double>(model.columns()));
    weights.segment(loadings, model.columns()) = training_.intercepts;
    weights.segment(loadings + model.columns(), model.numbers).fill(-0.5);
    return weights;
  }

  // For one row on average.
  Estimate estimate(const Vector& weights) {
    const Index batch = training_.batch_rows;
    std::vector<Index> picked(batch);
    for (Index& i : picked) i = static_cast<Index>(random_.uniform() * size_);
    const std::uint64_t seed = random_.bits();
    std::vector<Estimate> parts(task_count(batch, autoencoder_.cost()),
                                {0, Vector::Zero(weights.size())});
    for_batches(workers_, batch, autoencoder_.cost(), [&](Index b, Index task) {
      parts[task].value +=
          autoencoder_.bound(rows_, picked[b], weights, seed + b, 1, &parts[task].gradient);
    });
    Estimate total{0, -autoencoder_.model().prior_precision() / size_ * weights};
    for (const Estimate& part : parts) {
      total.value += part.value / static_cast<double>(batch);
      total.gradient += part.gradient / static_cast<double>(batch);
    }
    return total;
  }

  double judged(const Vector& weights) const {
    return row_bounds(autoencoder_, rows_, std::min(kRowsToJudge, rows_.values.cols()), weights, 1,
                      workers_)
        .mean();
  }

  // On the same rows and noise. A network can go on gaining a little for a long time, and a
  // model that will be refined need only come near.
  bool close(const Vector& a, const Vector& b) const {
    const FactorModel& model = autoencoder_.model();
    return std::abs(judged(a) - judged(b)) < training_.tolerance *
                                                 std::sqrt(static_cast<double>(model.columns())) *
                                                 (model.hidden > 0 || is_refined(model) ? 2 : 0.1);
  }

  const Autoencoder& autoencoder_;
  const FactorRows& rows_;
  const Training& training_;
  Workers& workers_;
  RandomStream random_;
  double size_;
};

}  // namespace

Vector row_bounds(const Autoencoder& autoencoder, const FactorRows& rows, Index size,
                  const Vector& weights, Index batches, Workers& workers) {
  Vector bounds(size);
  for_batches(
      workers, size, autoencoder.cost() * static_cast<double>(batches) / 2, [&](Index i, Index) {
        bounds[i] =
            autoencoder.bound(rows, spread_row(rows, i, size), weights, 0, batches, nullptr);
      });
  return bounds;
}

Trained train(const Autoencoder& autoencoder, const FactorRows& rows, const Training& training,
              Workers& workers) {
  workers.announce("training the encoder");
  const Index size = rows.values.cols();
  const auto columns = static_cast<double>(autoencoder.model().columns());
  const double agreement = static_cast<double>(size) * std::sqrt(columns) *
                           (autoencoder.model().hidden > 0 ? 0.05 : 0.005);
  Trained best = best_of_starts(
      [&](Index start) { return Trainer(autoencoder, rows, training, start, workers).run(); }, 2,
      kMostStarts, agreement);
  if (is_refined(autoencoder.model())) {
    workers.announce("refining the loadings");
    Vector decoder = best.weights.head(autoencoder.model().last_layer());
    const bool refined =
        refine(autoencoder, rows, training.max_iterations, training.tolerance, decoder, workers);
    best.weights.head(decoder.size()) = decoder;
    const Trained tuned = Trainer(autoencoder, rows, training, kMostStarts, workers)
                              .climb(best.weights, decoder.size());
    best.weights = tuned.weights;
    best.report.converged = refined && tuned.report.converged;
  }
  best.report.elbo = best.report.log_evidence =
      row_bounds(autoencoder, rows, size, best.weights, 1, workers).sum();
  // What more draws add is much the same in every row.
  const Index some = std::min(kRowsToJudge, size);
  const Vector gains = row_bounds(autoencoder, rows, some, best.weights, 16, workers) -
                       row_bounds(autoencoder, rows, some, best.weights, 1, workers);
  best.report.log_evidence += static_cast<double>(size) * gains.mean();
  return best;
}

std::vector<Matrix> column_information(const Autoencoder& autoencoder, const FactorRows& rows,
                                       const Vector& weights, Workers& workers) {
  const FactorModel& model = autoencoder.model();
  const Index size = std::min(kRowsToJudge, rows.values.cols());
  Matrix gradients(model.last_layer(), size);
  Matrix again = gradients;
  // Two independent estimates of each gradient keep their noise out of the products.
  for_batches(workers, 2 * size, autoencoder.cost(), [&](Index i, Index) {
    Vector gradient = Vector::Zero(weights.size());
    for (std::uint64_t draw = 0; draw < 2; ++draw)
      autoencoder.bound(rows, spread_row(rows, i / 2, size), weights, 2 * (i % 2) + draw, 1,
                        &gradient);
    (i % 2 == 0 ? gradients : again).col(i / 2) = gradient.head(model.last_layer()) / 2;
  });
  std::vector<Matrix> blocks;
  for (Index j = 0; j < model.columns(); ++j) {
    const Index width = model.factors + (j < model.numbers ? 2 : 1);
    using Rows = Eigen::Map<const Matrix, 0, Eigen::Stride<Eigen::Dynamic, Eigen::Dynamic>>;
    const Matrix first = Rows(&gradients(j, 0), width, size, {gradients.rows(), model.columns()});
    const Matrix second = Rows(&again(j, 0), width, size, {gradients.rows(), model.columns()});
    const Matrix products = first * second.transpose() * static_cast<double>(rows.values.cols()) /
                            static_cast<double>(size);
    blocks.emplace_back(clamp_eigenvalues((products + products.transpose()) / 2, 0, kInfinity) +
                        model.prior_precision() * Matrix::Identity(width, width));
  }
  return blocks;
}

}  // namespace elbo
