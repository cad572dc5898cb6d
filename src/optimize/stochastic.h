// Ascent on a noisy objective, which sets its own step size and stops by itself.
#pragma once

#include <functional>
#include <vector>

#include "numeric/eigen.h"

namespace elbo {

struct Estimate {
  double value;
  Vector gradient;
};

enum class Optimizer { kLbfgs, kNatural, kAdam, kSgd };

struct NoisyProblem {
  // A fresh estimate in each call. The variables should have a scale of about one.
  std::function<Estimate(const Vector&)> estimate;
  // The inverse Fisher information at a point, times a gradient.
  std::function<Vector(const Vector& point, const Vector& gradient)> natural;
  // Whether two points are the same for all practical purposes.
  std::function<bool(const Vector&, const Vector&)> close;
  double caution = 1;  // multiplies the first step size
};

struct Ascent {
  Vector point;
  std::vector<double> trace;  // the objective's mean in each iteration
  bool converged = false;
};

inline constexpr Index kStepsPerIteration = 25;

// Runs in windows of iterations and averages the points of each. When a window does no better than
// the last, the step is halved and the window lengthened. It has converged when two such windows
// have close averages.
Ascent ascend(const NoisyProblem& problem, Optimizer optimizer, const Vector& start,
              Index max_iterations);

}  // namespace elbo
