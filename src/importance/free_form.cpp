#include "importance/free_form.h"

#include <cmath>

#include "importance/weights.h"
#include "numeric/dense.h"
#include "numeric/quasi_random.h"

namespace elbo {
namespace {

Slope central_differences(const std::function<double(const Vector&)>& f, const Vector& point) {
  constexpr double kNudge = 1e-4;
  Slope slope{f(point), Vector(point.size()), {}};
  for (Index i = 0; i < point.size(); ++i) {
    const Vector nudge = kNudge * Vector::Unit(point.size(), i);
    slope.gradient[i] = (f(point + nudge) - f(point - nudge)) / (2 * kNudge);
  }
  return slope;
}

}  // namespace

FreeForm::FreeForm(const Vector& start)
    : mode{start, Matrix::Identity(start.size(), start.size()), {}},
      points(start),
      weights(Vector::Ones(1)) {}

// Each normal score ξ becomes sinh(aξ) / a, for tails that cover a skewed density.
void FreeForm::fit(const std::function<double(const Vector&)>& f, Index size) {
  const Index dimension = mode.point.size();
  if (dimension == 0) {
    log_normaliser = f(mode.point);
    return;
  }
  mode = find_mode([&](const Vector& point) { return central_differences(f, point); }, mode.point,
                   mode.curvature, 200, 1e-7);
  if (scores_.cols() != size) scores_ = standardised_points({0, dimension}, size);
  const double stretch = 0.5 / std::pow(static_cast<double>(dimension), 0.25);
  const Eigen::ArrayXXd angles = stretch * scores_.array();
  const Matrix root = cholesky(mode.curvature);
  points = solve_lower_transposed(root, angles.sinh() / stretch).colwise() + mode.point;
  Vector log_weights =
      (scores_.array().square() / 2 + angles.cosh().log() + kLogRootTwoPi).colwise().sum();
  for (Index i = 0; i < size; ++i) {
    const double value = f(points.col(i));
    log_weights[i] = std::isfinite(value) ? log_weights[i] + value : -kInfinity;
  }
  weights = normalised_weights(log_weights);
  log_normaliser = log_mean_exp(log_weights) - root.diagonal().array().log().sum();
}

}  // namespace elbo
