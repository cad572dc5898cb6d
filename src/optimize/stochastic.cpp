#include "optimize/stochastic.h"

#include <algorithm>
#include <cmath>

namespace elbo {
namespace {

struct Window {
  Vector average;
  double mean = 0;      // of the objective
  double variance = 0;  // of that mean
};

class Climber {
 public:
  Climber(const NoisyProblem& problem, Optimizer optimizer, const Vector& start)
      : problem_(problem),
        optimizer_(optimizer),
        rate_(problem.caution * (optimizer == Optimizer::kNatural ? 0.3 : 0.1)),
        point_(start),
        safe_(start),
        momentum_(Vector::Zero(start.size())),
        squares_(momentum_) {}

  Window run(Index iterations, std::vector<double>& trace) {
    Vector values(iterations * kStepsPerIteration);
    Vector total = Vector::Zero(point_.size());
    for (Index i = 0; i < values.size(); ++i) {
      values[i] = step();
      total += safe_;
      if ((i + 1) % kStepsPerIteration == 0)
        trace.push_back(values.head(i + 1).tail(kStepsPerIteration).mean());
    }
    const auto size = static_cast<double>(values.size());
    // Neighbours differ by the noise alone, however the objective drifts.
    const Vector noise = values.tail(values.size() - 1) - values.head(values.size() - 1);
    return {total / size, values.mean(), noise.squaredNorm() / (2 * size * size)};
  }

  void slow_down(const Vector& point) {
    rate_ /= 2;
    point_ = point;
  }

 private:
  double step() {
    for (int attempt = 0; attempt < 20; ++attempt) {
      const Estimate estimate = problem_.estimate(point_);
      if (std::isfinite(estimate.value) && estimate.gradient.allFinite()) {
        safe_ = point_;
        point_ += (rate_ * direction(estimate.gradient)).cwiseMax(-1).cwiseMin(1);
        return estimate.value;
      }
      point_ = (point_ + safe_) / 2;
    }
    return -kInfinity;
  }

  Vector direction(const Vector& gradient) {
    if (optimizer_ == Optimizer::kSgd) return gradient;
    if (optimizer_ == Optimizer::kNatural) return problem_.natural(point_, gradient);
    // Adam (Kingma and Ba, 2015). Its floor is high, so that steps shrink as the noise does.
    ++steps_;
    momentum_ += 0.1 * (gradient - momentum_);
    squares_ += 0.01 * (gradient.cwiseAbs2() - squares_);
    const Vector size = (squares_ / (1 - std::pow(0.99, steps_))).cwiseSqrt().array() + 0.01;
    return momentum_.cwiseQuotient(size) / (1 - std::pow(0.9, steps_));
  }

  const NoisyProblem& problem_;
  Optimizer optimizer_;
  double rate_;
  Vector point_;
  Vector safe_;  // the last point with a finite estimate
  Vector momentum_;
  Vector squares_;
  double steps_ = 0;
};

}  // namespace

Ascent ascend(const NoisyProblem& problem, Optimizer optimizer, const Vector& start,
              Index max_iterations) {
  Climber climber(problem, optimizer, start);
  Ascent ascent{start, {}};
  Window last{start, -kInfinity, 0};
  bool was_level = false;
  for (Index length = 2; count(ascent.trace) < max_iterations && !ascent.converged;) {
    const Window window =
        climber.run(std::min(length, max_iterations - count(ascent.trace)), ascent.trace);
    if (!std::isfinite(window.mean)) break;
    const bool level =
        window.mean - last.mean <= 2 * std::sqrt(window.variance + last.variance) + 1e-6;
    if (level) {
      ascent.converged = was_level && problem.close(last.average, window.average);
      climber.slow_down(window.average);
      length += (length + 1) / 2;
    }
    was_level = level;
    ascent.point = window.average;
    last = window;
  }
  return ascent;
}

}  // namespace elbo
