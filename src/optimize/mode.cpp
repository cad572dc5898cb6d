#include "optimize/mode.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "numeric/dense.h"

namespace elbo {
namespace {

constexpr double kLongestStep = 1;
constexpr double kFlattest = 0.25;  // no direction is taken to have an sd above two

Vector newton_step(const Matrix& curvature, const Vector& gradient) {
  return inverse_from_cholesky(cholesky(curvature)) * gradient;
}

// The BFGS update, damped as Powell did so that the curvature stays positive definite.
void update_curvature(Matrix& curvature, const Vector& step, Vector fall) {
  const Vector expected = curvature * step;
  const double along = step.dot(expected);
  if (step.dot(fall) < 0.1 * along) {
    const double share = 0.9 * along / (along - step.dot(fall));
    fall = share * fall + (1 - share) * expected;
  }
  curvature += fall * fall.transpose() / step.dot(fall) - expected * expected.transpose() / along;
}

// Central differences of the gradient, half a standard deviation along each axis.
void measure_curvature(const Objective& objective, Index companions, Mode& mode) {
  const Index size = mode.point.size();
  const Matrix root = cholesky(clamp_eigenvalues(mode.curvature, kFlattest, kInfinity));
  const Matrix axes = solve_lower_transposed(root, Matrix::Identity(size, size));
  Matrix falls(size, size);
  Matrix changes(companions, size);
  for (Index j = 0; j < size; ++j) {
    const Slope ahead = objective(mode.point + axes.col(j) / 2);
    const Slope behind = objective(mode.point - axes.col(j) / 2);
    falls.col(j) = behind.gradient - ahead.gradient;
    changes.col(j) = ahead.companion - behind.companion;
  }
  // Symmetrising in the axes' units weighs the two estimates of each entry fairly.
  const Matrix standard = axes.transpose() * falls;
  const Matrix measured = root * (standard + standard.transpose()) * root.transpose() / 2;
  if (measured.allFinite()) mode.curvature = clamp_eigenvalues(measured, kFlattest, kInfinity);
  mode.companion_slope = changes * root.transpose();
}

}  // namespace

Mode find_mode(const Objective& objective, Vector start, Matrix curvature, Index max_iterations,
               double tolerance, const std::function<void(const Vector&)>& accepted) {
  Mode mode{std::move(start), std::move(curvature), {}};
  Slope best = objective(mode.point);
  if (accepted) accepted(mode.point);
  const auto promise = [&] {
    return best.gradient.dot(newton_step(mode.curvature, best.gradient)) / 2;
  };
  bool stuck = false;
  for (Index iteration = 0;; ++iteration) {
    const bool last = stuck || iteration >= max_iterations || !std::isfinite(best.value);
    if (last || !(promise() > tolerance)) {
      measure_curvature(objective, best.companion.size(), mode);
      // The slack keeps a slightly different curvature from starting the search again.
      mode.converged = std::isfinite(best.value) && promise() <= (stuck ? 100 : 10) * tolerance;
      if (mode.converged || last) return mode;
    }
    Vector step = newton_step(mode.curvature, best.gradient);
    step *= std::min(1.0, kLongestStep / step.cwiseAbs().maxCoeff());
    stuck = true;
    for (int attempt = 0; attempt < 8 && stuck; ++attempt, step *= 0.3) {
      Slope next = objective(mode.point + step);
      if (!(next.value > best.value - tolerance) || !next.gradient.allFinite()) continue;
      update_curvature(mode.curvature, step, best.gradient - next.gradient);
      mode.point += step;
      best = std::move(next);
      stuck = false;
      if (accepted) accepted(mode.point);
    }
  }
}

}  // namespace elbo
