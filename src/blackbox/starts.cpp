#include "blackbox/starts.h"

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "blackbox/gibbs.h"
#include "numeric/dense.h"
#include "optimize/lbfgs.h"

namespace elbo {
namespace {

constexpr Index kMostModes = 12;

struct Ends {
  BatchMatrix x;
  Batch values;
  std::array<bool, kLanes> converged;

  Index best() const { return std::max_element(values.begin(), values.end()) - values.begin(); }
};

struct Basin {
  Frame frame;
  double log_mass;  // by Laplace's method
  bool is_mode;
  Index visits = 1;
};

bool is_near(const Frame& frame, const Vector& x) {
  const Vector t = frame.whiten(x.replicate<1, kLanes>()).col(0).head(frame.size());
  return t.squaredNorm() < 1 + static_cast<double>(frame.size()) / 10;
}

class Explorer {
 public:
  Explorer(Density& density, const Method& method, Workers& workers)
      : density_(density),
        method_(method),
        workers_(workers),
        size_(density.continuous()),
        random_(method.seed, 0) {}

  Starts run(const Guess& guess) {
    const Frame unit(*density_.facts().kernels, guess.point, Vector::Ones(size_));
    const Frame prior(*density_.facts().kernels, guess.prior_centre, guess.prior_scale);
    Ends ends = scatter(guess);
    Basin first = reach_mode(unit, ends);
    Starts starts{{}, ends.x, true};
    starts.points.col(0).swap(starts.points.col(ends.best()));
    if (density_.discrete() > 0) {
      starts.frames = {first.frame};
      return starts;
    }
    if (first.is_mode) basins_.push_back(first);
    record(climb(first.frame, ends.x, 40), first.frame);
    if (!basins_.empty() && size_ <= kMostDense) starts.all_found = look_further(unit, prior);
    const std::vector<Basin> heavy = heavy_basins();
    // The coordinates were tuned to the first mode, which may have turned out not to matter.
    if (heavy.size() == 1 && !overlap(heavy[0].frame, first.frame)) {
      ends.x = heavy[0].frame.centre().replicate<1, kLanes>();
      basins_ = {reach_mode(heavy[0].frame, ends)};
    }
    for (const Basin& basin : heavy_basins()) starts.frames.push_back(basin.frame);
    if (starts.frames.size() < 2)
      starts.frames = {checked(starts.frames.empty() ? first.frame : starts.frames[0], unit)};
    return starts;
  }

 private:
  double between(double radius) { return radius * (2 * random_.uniform() - 1); }

  // Points around the guess and in the prior, drawn again until the density is finite.
  Ends scatter(const Guess& guess) {
    const Batch radii{0, 1, 2, 4, 0, 0.5, 1, 2};
    Ends ends{BatchMatrix::Zero(density_.size(), kLanes), {}, {}};
    ends.values.fill(-kInfinity);
    for (int attempt = 0; attempt < 50 && !as_array(ends.values).isFinite().all(); ++attempt) {
      for (Index lane = 0; lane < kLanes; ++lane) {
        if (std::isfinite(ends.values[lane])) continue;
        const double radius = attempt == 0 ? radii[lane] : std::exp(between(4));
        for (Index i = 0; i < size_; ++i) {
          ends.x(i, lane) = lane < kLanes / 2
                                ? guess.point[i] + between(radius)
                                : guess.prior_centre[i] + guess.prior_scale[i] * between(radius);
        }
        for (Index j = 0; j < density_.discrete(); ++j) {
          ends.x(size_ + j, lane) =
              std::floor(random_.uniform() * static_cast<double>(density_.facts().categories[j]));
        }
      }
      gibbs_sweep(density_, ends.x, random_);
      ends.values = density_.evaluate(ends.x, {});
      if (attempt >= 8 && std::isfinite(ends.values[ends.best()])) break;
    }
    if (!std::isfinite(ends.values[ends.best()]))
      throw std::domain_error("the density is nowhere finite");
    return ends;
  }

  // A search in each lane, with the discrete variables held still.
  Ends climb(const Frame& frame, const BatchMatrix& from, Index evaluations,
             double tolerance = 1e-5) const {
    const Framed framed(density_, frame);
    BatchMatrix t = frame.whiten(from);
    std::vector<Lbfgs> searches;
    for (Index lane = 0; lane < kLanes; ++lane) {
      searches.emplace_back(t.col(lane).head(size_), tolerance * static_cast<double>(10 + size_));
    }
    const auto finished = [](const Lbfgs& search) { return search.finished(); };
    BatchMatrix gradient;
    for (Index i = 0; i < evaluations && !std::all_of(searches.begin(), searches.end(), finished);
         ++i) {
      for (Index lane = 0; lane < kLanes; ++lane) t.col(lane).head(size_) = searches[lane].trial();
      const Batch values = framed.evaluate(t, {&gradient});
      for_batches(workers_, kLanes, 40 * static_cast<double>(size_), [&](Index lane, Index) {
        searches[lane].tell(values[lane], gradient.col(lane));
      });
    }
    Ends ends{t, {}, {}};
    for (Index lane = 0; lane < kLanes; ++lane) {
      t.col(lane).head(size_) = searches[lane].point();
      ends.values[lane] = searches[lane].value() - frame.log_volume();
      ends.converged[lane] = searches[lane].converged();
    }
    ends.x = frame.place(t);
    return ends;
  }

  // Short climbs, each in the coordinates that the best point of the last one suggests.
  Basin reach_mode(const Frame& unit, Ends& ends) {
    Basin basin{unit, -kInfinity, false};
    const bool discrete = density_.discrete() > 0;
    for (Index round = 0; round < std::min<Index>(12, method_.max_iterations); ++round) {
      gibbs_sweep(density_, ends.x, random_);
      ends = climb(basin.frame, ends.x, discrete ? 8 : 15 + 5 * round);
      if (ends.values[ends.best()] > 1e12) throw std::range_error("the density has no upper bound");
      Vector best = ends.x.col(ends.best());
      const Vector before = best;
      const bool changed = density_.retune(best);
      // The other searches cannot follow a change of coordinates, so they share its move.
      ends.x.colwise() += best - before;
      basin = measure(basin.frame, best);
      if (basin.is_mode && !changed && !discrete) break;
    }
    return basin;
  }

  // The fall of the gradient across ±offsets, for offsets in columns.
  Matrix falls(const Framed& framed, const Vector& origin, const Matrix& offsets) const {
    Matrix t = origin.replicate(1, 2 * offsets.cols());
    t.topLeftCorner(size_, offsets.cols()) -= offsets;
    t.topRightCorner(size_, offsets.cols()) += offsets;
    const Matrix slopes =
        map_draws(t, size_, framed.facts().cost, workers_, [&](const BatchMatrix& some) {
          BatchMatrix gradient;
          const Batch values = framed.evaluate(some, {&gradient});
          gradient.array().rowwise() += 0 * as_array(values).transpose();  // NaN where it failed
          return gradient;
        });
    return (slopes.leftCols(offsets.cols()) - slopes.rightCols(offsets.cols())) / 2;
  }

  // Scales the axes until the rows of the Hessian have unit length, from a few random probes
  // (Ruiz).
  void equilibrate(Frame& frame, const Vector& origin) {
    constexpr double kProbe = 0.3;
    for (int round = 0; round < 8; ++round) {
      Matrix signs(size_, kLanes);
      for (Index i = 0; i < signs.size(); ++i)
        signs(i) = (random_.bits() & 1U) != 0 ? kProbe : -kProbe;
      const Vector lengths = falls(Framed(density_, frame), origin, signs).rowwise().norm() /
                             (kProbe * std::sqrt(kLanes));
      const Vector factors = lengths.unaryExpr([](double length) {
        return std::isfinite(length) ? std::clamp(1 / std::sqrt(length), 0.03, 10.0) : 0.1;
      });
      frame.rescale(factors);
      if (factors.minCoeff() > 0.5 && factors.maxCoeff() < 2) return;
    }
  }

  // Laplace's approximation at x. Away from a mode it is still a good frame to climb in.
  Basin measure(Frame frame, const Vector& x) {
    Vector origin = frame.whiten(x.replicate<1, kLanes>()).col(0);
    frame.move(origin.head(size_));
    origin.head(size_).setZero();
    if (size_ == 0) return {frame, 0, true};
    equilibrate(frame, origin);
    const Framed framed(density_, frame);
    BatchMatrix gradient;
    const double value = framed.evaluate(origin.replicate<1, kLanes>(), {&gradient})[0];
    const double slack = 0.02 + 0.002 * static_cast<double>(size_);
    if (size_ > kMostDense) return {frame, value, gradient.col(0).squaredNorm() < slack};

    constexpr double kStep = 0.01;
    const Matrix measured = falls(framed, origin, kStep * Matrix::Identity(size_, size_)) / kStep;
    if (!measured.allFinite()) return {frame, value, false};
    const Spectrum curvature = spectrum((measured + measured.transpose()) / 2);
    const Eigen::ArrayXd slopes = curvature.vectors.transpose() * gradient.col(0);
    const bool is_mode =
        curvature.values[0] > 1e-12 && (slopes.square() / curvature.values.array()).sum() < slack;
    // Where the density is flat but not level, its slope sets the scale.
    const Vector precisions =
        curvature.values.array().abs().max((is_mode ? 0 : 0.01) * slopes.abs().min(1)).max(1e-10);
    const Matrix lower = cholesky(curvature.with_values(precisions.cwiseInverse()));
    if (!lower.allFinite()) return {frame, value, false};
    frame.reshape(lower);
    return {frame, value + lower.diagonal().array().log().sum(), is_mode};
  }

  // Counts a visit to each mode that a search reached. One that is still climbing counts only if it
  // is already as high as a mode that matters.
  void record(const Ends& ends, const Frame& frame) {
    for (Index lane = 0; lane < kLanes; ++lane) {
      const double top =
          basins_.empty() ? -kInfinity : basins_[0].log_mass - basins_[0].frame.log_volume();
      const double shortfall = top - ends.values[lane];
      const double allowed =
          ends.converged[lane] ? 3 * kNegligible + static_cast<double>(size_) : 3;
      if (!(shortfall < allowed) || visit(ends.x.col(lane)) || count(basins_) > 3 * kMostModes)
        continue;
      if (size_ > kMostDense && !ends.converged[lane]) continue;
      confirm(frame, ends.x.col(lane));
    }
  }

  // A search can stall anywhere on a narrow ridge, so a new mode must hold still under a strict
  // one.
  void confirm(Frame frame, Vector x) {
    for (int round = 0; round < 6; ++round) {
      const Basin basin = measure(frame, x);
      frame = basin.frame;
      const Ends ends =
          climb(frame, x.replicate<1, kLanes>(), size_ > kMostDense ? 30 : 100, 1e-10);
      x = ends.x.col(0);
      if (visit(x)) return;
      if (basin.is_mode && frame.whiten(ends.x).col(0).squaredNorm() < 0.05) {
        basins_.push_back(basin);
        return;
      }
    }
  }

  bool visit(const Vector& x) {
    for (Basin& basin : basins_) {
      if (!is_near(basin.frame, x)) continue;
      ++basin.visits;
      return true;
    }
    return false;
  }

  std::vector<Basin> heavy_basins() const {
    std::vector<Basin> heavy = basins_;
    std::stable_sort(heavy.begin(), heavy.end(),
                     [](const Basin& a, const Basin& b) { return a.log_mass > b.log_mass; });
    while (heavy.size() > 1 && heavy.back().log_mass < heavy[0].log_mass - kNegligible)
      heavy.pop_back();
    return heavy;
  }

  // Starts from pairs of points in the prior, far from the modes, and around the guess, until each
  // mode has been seen twice.
  bool look_further(const Frame& unit, const Frame& prior) {
    constexpr double kSds[3][kLanes / 2] = {{0.5, 1, 1, 2}, {4, 12, 40, 120}, {2, 4, 6, 12}};
    const auto least = static_cast<Index>(std::clamp(
        1e5 / (density_.facts().cost + 2000 + 500 * static_cast<double>(size_)), 3.0, 18.0));
    for (Index round = 0; round < 64; ++round) {
      const std::vector<Basin> heavy = heavy_basins();
      const bool lone = std::any_of(heavy.begin(), heavy.end(),
                                    [](const Basin& basin) { return basin.visits < 2; });
      if (count(heavy) > kMostModes) break;
      if (round >= least + 4 * (count(heavy) - 1) && (!lone || heavy.size() == 1)) return true;
      const Frame& frame = heavy[round / 3 % count(heavy)].frame;
      BatchMatrix t(size_, kLanes);
      for (Index pair = 0; pair < kLanes / 2; ++pair) {
        for (Index i = 0; i < size_; ++i) t(i, 2 * pair) = random_.normal();
        t.col(2 * pair) *= kSds[round % 3][pair] * std::exp(between(0.5)) /
                           std::sqrt(t.col(2 * pair).squaredNorm() / static_cast<double>(size_));
        t.col(2 * pair + 1) = -t.col(2 * pair);
      }
      record(climb(frame,
                   (round % 3 == 0   ? prior
                    : round % 3 == 1 ? frame
                                     : unit)
                       .place(t),
                   30 + size_),
             frame);
    }
    if (count(heavy_basins()) > kMostModes) {
      basins_ = heavy_basins();
      basins_.erase(basins_.begin() + kMostModes, basins_.end());
      return false;
    }
    const std::vector<Basin> heavy = heavy_basins();
    return std::none_of(heavy.begin(), heavy.end(),
                        [](const Basin& basin) { return basin.visits < 2; });
  }

  // A mode is a poor start if draws around it are far lower than its curvature promised.
  Frame checked(const Frame& frame, Frame unit) const {
    const Matrix none(0, 0);
    const double promised = density_.evaluate(frame.centre().replicate<1, kLanes>(), {})[0] +
                            frame.log_volume() + static_cast<double>(size_) * kLogRootTwoPi;
    const double bound = gaussian(density_, frame, none).bound(density_, workers_);
    if (!basins_.empty() && bound > promised - 3 - static_cast<double>(size_) / 2) return frame;
    Method rough = method_.plain(density_);
    rough.shape = Shape::kMeanField;
    rough.max_iterations = 200;
    unit.rescale(Vector::Constant(size_, 0.1));
    const Variational fitted = maximise_bound(density_, unit, none, rough, workers_);
    return fitted.bound(density_, workers_) > bound ? fitted.frame : frame;
  }

  Density& density_;
  const Method& method_;
  Workers& workers_;
  Index size_;
  RandomStream random_;
  std::vector<Basin> basins_;
};

}  // namespace

Starts find_starts(Density& density, const Guess& guess, const Method& method, Workers& workers) {
  return Explorer(density, method, workers).run(guess);
}

bool overlap(const Frame& a, const Frame& b) {
  return is_near(a, b.centre()) && is_near(b, a.centre());
}

}  // namespace elbo
