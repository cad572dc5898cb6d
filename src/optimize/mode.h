// Finds the mode of a smooth log density of a few variables, and its curvature there.
// The variables should be on a log scale or the like, where a step of one is large but safe.
#pragma once

#include <functional>
#include <vector>

#include "numeric/eigen.h"

namespace elbo {

struct Slope {
  double value;
  Vector gradient;
  Vector companion;  // any quantity whose derivative at the mode is wanted too
};

using Objective = std::function<Slope(const Vector&)>;

struct Mode {
  Vector point;
  Matrix curvature;  // the negated Hessian, positive definite
  Matrix companion_slope;
  bool converged = false;
};

// Quasi-Newton ascent from `start`, with `curvature` as the first guess. It has converged when the
// next Newton step promises to gain less than `tolerance`. `accepted` hears of each new best point,
// right after the objective's call for it.
//
// Values may be slightly noisy, as they are when each is an inner iteration's result. That is why
// the line search asks only for no real loss, where a library's would demand Wolfe's conditions.
Mode find_mode(const Objective& objective, Vector start, Matrix curvature, Index max_iterations,
               double tolerance, const std::function<void(const Vector&)>& accepted = {});

}  // namespace elbo
