#include "blackbox/variational.h"

#include <climits>
#include <cmath>
#include <utility>

#include "importance/weights.h"
#include "numeric/dense.h"
#include "numeric/quasi_random.h"
#include "optimize/lbfgs.h"

namespace elbo {
namespace {

constexpr Index kMostFullRank = 40;  // for the default q
constexpr Index kRank = 8;
constexpr Index kMostFixedDraws = 4096;
// By now a flow has most of what it will gain, and a correction makes up the rest.
constexpr Index kEnoughForFlow = 150;

// Some rows of a density, plus what they miss at the origin to first order. That control variate
// keeps the noise from growing with the data.
class Subsampled final : public Density {
 public:
  explicit Subsampled(const Density& whole) : Density(whole.facts()), whole_(whole) {
    value_ = whole_.evaluate(BatchMatrix::Zero(size(), kLanes), {&gradient_})[0];
  }

  void choose(Subsample rows) {
    rows_ = rows;
    BatchMatrix partial;
    missing_value_ =
        value_ - whole_.evaluate(BatchMatrix::Zero(size(), kLanes), {&partial, nullptr, rows})[0];
    missing_slope_ = gradient_ - partial;
  }

  Batch evaluate(const BatchMatrix& t, const Request& request) const override {
    Batch values = whole_.evaluate(t, {request.gradient, request.blankets, rows_});
    const BatchMatrix missing = missing_slope_.cwiseProduct(t.topRows(continuous()));
    for (Index lane = 0; lane < kLanes; ++lane)
      values[lane] += missing_value_ + missing.col(lane).sum();
    if (request.gradient != nullptr) *request.gradient += missing_slope_;
    if (request.blankets != nullptr) request.blankets->topRows(continuous()) += missing;
    return values;
  }

 private:
  const Density& whole_;
  BatchMatrix gradient_;
  double value_;
  Subsample rows_;
  BatchMatrix missing_slope_;
  double missing_value_ = 0;
};

// Each row has mean zero and variance one even where there are too few draws to decorrelate them.
Matrix fixed_noise(Index size, Index draws) {
  Matrix noise = standardised_points({0, size}, draws);
  return noise.array().colwise() /
         (noise.rowwise().squaredNorm() / static_cast<double>(draws)).array().sqrt();
}

class Fitter {
 public:
  Fitter(const Density& density, const Method& method, Workers& workers)
      : density_(density),
        method_(method),
        workers_(workers),
        size_(density.continuous()),
        shape_(
            method.shape.value_or(size_ <= kMostFullRank ? Shape::kFullRank : Shape::kMeanField)),
        random_(method.seed, 1) {}

  Variational maximise(const Frame& start, const Matrix& states) {
    Variational q = begin(factorised() ? start.diagonal() : start, states);
    if (method_.optimizer == Optimizer::kLbfgs) {
      climb_fixed_draws(q);
    } else {
      const Framed framed(density_, q.frame);
      std::optional<Subsampled> some;
      if (method_.batch_rows > 0) some.emplace(framed);
      climb_noisily(q, [&](const Vector& phi) {
        if (some) some->choose({method_.batch_rows, random_.uniform()});
        return estimate_bound(some ? static_cast<const Density&>(*some) : framed, *q.family, phi,
                              step_noise(framed, method_.estimator, random_), method_.estimator,
                              workers_);
      });
    }
    absorb(q);
    return q;
  }

  Variational cover(const Matrix& draws, const Vector& weights) {
    const Matrix x = draws.topRows(size_);
    const Vector mean = x * weights;
    Frame frame(*density_.facts().kernels, mean,
                ((x.colwise() - mean).cwiseAbs2() * weights).cwiseSqrt());
    if (!factorised() && size_ <= kMostDense) {
      const Matrix lower = cholesky(weighted_covariance(whitened(frame, x), weights));
      if (lower.allFinite()) frame.reshape(lower);
    }
    Variational q = begin(frame, draws.bottomRows(density_.discrete()));
    const WeightedDraws all{whitened(q.frame, draws), log_densities(density_, draws, workers_),
                            weights};
    const auto objective = [&](const WeightedDraws& sample, const Vector& phi) {
      return estimate_cover(sample, *q.family, phi, method_.estimator.alpha, workers_);
    };
    if (method_.optimizer == Optimizer::kLbfgs) {
      q.converged =
          climb(q, method_.max_iterations, [&](const Vector& phi) { return objective(all, phi); });
    } else {
      climb_noisily(q, [&](const Vector& phi) { return objective(resampled(all, 128), phi); });
    }
    absorb(q);
    return q;
  }

 private:
  using Objective = std::function<Estimate(const Vector&)>;

  // The default q may be diagonal in a dense frame, but a named one must be so in the model's
  // variables.
  bool factorised() const {
    return method_.shape == Shape::kMeanField || shape_ == Shape::kLowRank;
  }

  Matrix whitened(const Frame& frame, const Matrix& x) const {
    return map_draws(x, x.rows(), frame.cost(), workers_,
                     [&](const BatchMatrix& some) { return frame.whiten(some); });
  }

  WeightedDraws resampled(const WeightedDraws& all, Index size) {
    WeightedDraws some{Matrix(all.draws.rows(), size), Vector(size), Vector(size)};
    for (Index i = 0; i < size; ++i) {
      const auto j =
          static_cast<Index>(random_.uniform() * static_cast<double>(all.weights.size()));
      some.draws.col(i) = all.draws.col(j);
      some.log_densities[i] = all.log_densities[j];
      some.weights[i] = all.weights[j];
    }
    some.weights /= some.weights.sum();
    return some;
  }

  // With more variables than draws, turning directions could hide from the draws and grow for ever.
  bool turning() const { return shape_ == Shape::kLowRank && size_ <= kMostDense; }

  Variational begin(const Frame& frame, const Matrix& states) const {
    Matrix directions;
    if (shape_ == Shape::kLowRank && size_ > 0) {
      const Framed framed(density_, frame);
      Matrix t = Matrix::Zero(density_.size(), 128);
      t.topRows(size_) = normal_points({0, size_}, {0, t.cols()});
      const Matrix gradients =
          map_draws(t, size_, framed.facts().cost, workers_, [&](const BatchMatrix& some) {
            BatchMatrix gradient;
            framed.evaluate(some, {&gradient});
            return gradient;
          });
      directions = unusual_directions(t.topRows(size_), gradients, std::min(kRank, size_));
    }
    Variational q{frame, std::make_shared<Family>(density_, shape_, directions, turning()), {}, {}};
    q.phi = Vector::Zero(q.family->parameters());
    q.family->favour(states, q.phi);
    // A start that reaches where the density is zero is narrowed until it does not.
    const Matrix noise = fixed_noise(density_.size(), first_draws());
    const bool cheap = density_.facts().cost * static_cast<double>(noise.cols()) < 1e9;
    for (int attempt = 0; attempt < 20 && method_.estimator.alpha >= 0.5; ++attempt) {
      if (q.log_weights(density_, cheap ? noise : noise.leftCols(16), workers_).allFinite()) break;
      q.frame.rescale(Vector::Constant(size_, 0.5));
    }
    return q;
  }

  // Eight draws for each variable have exactly the right covariance.
  Index first_draws() const {
    if (shape_ == Shape::kFlow) return std::max<Index>(size_ < 4 ? 1024 : 2048, 64 * size_);
    const Index least = method_.estimator.alpha != 1 ? 512 : 32;
    return shape_ == Shape::kFullRank || turning() ? std::max(least, 8 * size_) : least;
  }

  // Moves a Gaussian into its frame, so that a search can start again from well-scaled coordinates.
  void absorb(Variational& q) const {
    if (!q.is_gaussian() || size_ == 0) return;
    q.frame.move(q.phi.head(size_));
    if (shape_ == Shape::kFullRank) {
      q.frame.reshape(q.family->triangle(q.phi));
    } else {
      q.frame.rescale(q.phi.segment(size_, size_).array().exp());
    }
    q.phi.head(q.phi.size() - q.family->logits()).setZero();
  }

  double tolerance() const {
    return method_.tolerance *
           (method_.correct && shape_ != Shape::kFlow ? 1 + static_cast<double>(size_) / 10 : 0.1);
  }

  // One over the root of the Fisher information's diagonal. A flow that has learned a funnel is
  // thousands of times more sensitive to some parameters than to others.
  Vector natural_scales(const Variational& q) const {
    constexpr Index kBatches = 64;
    const Matrix noise = normal_points({0, density_.size() + 1}, {0, kBatches * kLanes});
    Matrix scores = Matrix::Zero(q.phi.size(), kBatches);
    for_batches(workers_, kBatches, 2 * q.family->cost(), [&](Index b, Index) {
      const BatchMatrix all = batch_of(noise, b);
      BatchMatrix x = all.bottomRows(density_.size());
      q.family->draw(q.phi, x);
      Vector score = scores.col(b);
      q.family->add_continuous_score(q.phi, x, all.row(0).array().sign().replicate(size_, 1),
                                     score);
      scores.col(b) = score;
    });
    return (0.5 + scores.rowwise().squaredNorm().array() / (kBatches * kLanes)).rsqrt();
  }

  bool climb(Variational& q, Index iterations, const Objective& objective) const {
    const Vector scales = q.is_gaussian() ? Vector::Ones(q.phi.size()) : natural_scales(q);
    Lbfgs search(Vector::Zero(q.phi.size()), tolerance());
    const Index last = std::min(method_.max_iterations, count(q.trace) + iterations);
    while (!search.finished() && count(q.trace) < last) {
      const Estimate estimate = objective(q.phi + scales.cwiseProduct(search.trial()));
      if (search.tell(estimate.value, scales.cwiseProduct(estimate.gradient)))
        q.trace.push_back(estimate.value);
    }
    q.phi += scales.cwiseProduct(search.point());
    return search.converged();
  }

  // The draws double until that gains nothing (Burroni, Domke and Sheldon, 2023).
  void climb_fixed_draws(Variational& q) const {
    Estimator exact = method_.estimator;
    exact.path_only = false;
    const bool rough = method_.correct && shape_ == Shape::kFlow;
    const Index most = std::min(method_.max_iterations, rough ? kEnoughForFlow : INT_MAX);
    Matrix noise = fixed_noise(size_, first_draws());
    for (Index first = 0; count(q.trace) < most;) {
      const Framed framed(density_, q.frame);
      const Index before = count(q.trace);
      const bool converged = climb(q, q.is_gaussian() ? 40 : 25, [&](const Vector& phi) {
        return estimate_bound(framed, *q.family, phi, noise, exact, workers_);
      });
      absorb(q);
      if (count(q.trace) <= before + 1 && !converged) break;
      q.converged = converged || (rough && count(q.trace) == kEnoughForFlow);
      if (!converged) continue;
      const bool affordable = noise.cols() < kMostFixedDraws && noise.size() < 4'000'000 &&
                              framed.facts().cost * static_cast<double>(noise.cols()) < 4e8;
      const bool settled = first > 0 && q.trace.back() - q.trace[first] < method_.tolerance;
      if (method_.correct || settled || !affordable) break;
      noise = fixed_noise(size_, 2 * noise.cols());
      first = count(q.trace);
    }
  }

  // Two fits are close if the same noise lands within sqrt(tolerance) sds, on average.
  void climb_noisily(Variational& q, const Objective& objective) const {
    const Family& family = *q.family;
    const Matrix noise = fixed_noise(density_.size(), 64);
    const auto draws = [&](const Vector& phi) -> Matrix {
      return map_draws(noise, noise.rows(), family.cost(), workers_,
                       [&](BatchMatrix some) {
                         family.draw(phi, some);
                         return some;
                       })
          .topRows(size_);
    };
    const auto close = [&](const Vector& a, const Vector& b) {
      const Matrix first = draws(a);
      const Vector spread = (first.colwise() - first.rowwise().mean()).rowwise().squaredNorm();
      const double moved = (draws(b) - first).rowwise().squaredNorm().cwiseQuotient(spread).sum() +
                           (family.probabilities(a) - family.probabilities(b)).squaredNorm();
      return moved < (method_.correct ? 10 : 0.5) * method_.tolerance *
                         static_cast<double>(density_.size());
    };
    const auto natural = [&](const Vector& phi, const Vector& gradient) {
      return family.natural_gradient(phi, gradient);
    };
    Ascent ascent =
        ascend({objective, natural, close}, method_.optimizer, q.phi, method_.max_iterations);
    q.phi = std::move(ascent.point);
    q.trace = std::move(ascent.trace);
    q.converged = ascent.converged;
  }

  const Density& density_;
  const Method& method_;
  Workers& workers_;
  Index size_;
  Shape shape_;
  RandomStream random_;
};

}  // namespace

Method Method::plain(const Density& density) const {
  const Optimizer usual = density.discrete() > 0 ? Optimizer::kNatural : Optimizer::kLbfgs;
  return {std::nullopt, {}, usual, 0, true, max_iterations, tolerance, seed};
}

Matrix Variational::draws(const Matrix& noise, Workers& workers) const {
  return map_draws(noise, noise.rows(), family->cost(), workers, [&](BatchMatrix t) {
    family->draw(phi, t);
    return frame.place(t);
  });
}

Vector Variational::log_weights(const Density& density, const Matrix& noise,
                                Workers& workers) const {
  const Framed framed(density, frame);
  return map_draws(noise, 1, density.facts().cost + family->cost(), workers,
                   [&](BatchMatrix t) -> BatchMatrix {
                     const Batch log_q = family->draw(phi, t);
                     return (as_array(framed.evaluate(t, {})) - as_array(log_q)).transpose();
                   })
      .transpose();
}

double Variational::bound(const Density& density, Workers& workers) const {
  const double cost =
      density.facts().cost + family->cost() + 200 * static_cast<double>(density.size());
  const Index size = cost < 1e4 ? 1024 : cost < 3e5 ? 256 : 64;
  const Eigen::ArrayXd log_w =
      log_weights(density, normal_points({0, density.size()}, {kMostFixedDraws, size}), workers);
  const auto finite = static_cast<double>(log_w.isFinite().count());
  if (finite == 0) return -kInfinity;
  return log_w.isFinite().select(log_w, 0).sum() / finite +
         std::log(finite / static_cast<double>(size));
}

Variational gaussian(const Density& density, const Frame& frame, const Matrix& states) {
  Variational q{frame, std::make_shared<Family>(density, Shape::kMeanField), {}, {}};
  q.phi = Vector::Zero(q.family->parameters());
  q.family->favour(states, q.phi);
  return q;
}

Variational maximise_bound(const Density& density, const Frame& start, const Matrix& states,
                           const Method& method, Workers& workers) {
  return Fitter(density, method, workers).maximise(start, states);
}

Variational cover(const Density& density, const Matrix& draws, const Vector& weights,
                  const Method& method, Workers& workers) {
  return Fitter(density, method, workers).cover(draws, weights);
}

}  // namespace elbo
