#include "numeric/krylov.h"

#include <cmath>
#include <utility>

namespace elbo {
namespace {

constexpr Index kMostIterations = 10000;

}  // namespace

LaneValues column_dots(const BatchMatrix& a, const BatchMatrix& b) {
  LaneValues total = LaneValues::Zero();
  for (Index i = 0; i < a.rows(); ++i) total += a.row(i).array() * b.row(i).array();
  return total;
}

ConjugateGradients::ConjugateGradients(const std::function<BatchMatrix(const BatchMatrix&)>& times,
                                       BatchMatrix b, const LaneValues& tolerances)
    : solution(BatchMatrix::Zero(b.rows(), kLanes)),
      residual(std::move(b)),
      first_squares_(column_dots(residual, residual)) {
  BatchMatrix direction = residual;
  LaneValues squares = first_squares_;
  LaneValues carried = LaneValues::Zero();
  while (!(squares <= tolerances).all()) {
    if (!squares.allFinite() || count(diagonal_) == kMostIterations) {
      solution.setConstant(kNaN);
      return;
    }
    const BatchMatrix product = times(direction);
    // A column that is solved to rounding stands still, so that it never divides zero by zero.
    const Eigen::Array<bool, 1, kLanes> moving = squares > 1e-24 * first_squares_;
    if (!moving.any()) return;
    const LaneValues step = moving.select(squares / column_dots(direction, product), 0);
    for (Index i = 0; i < solution.rows(); ++i) {
      solution.row(i).array() += step * direction.row(i).array();
      residual.row(i).array() -= step * product.row(i).array();
    }
    const LaneValues before = std::exchange(squares, column_dots(residual, residual));
    const LaneValues turn = moving.select(squares / before, 0);
    for (Index i = 0; i < solution.rows(); ++i)
      direction.row(i).array() = residual.row(i).array() + turn * direction.row(i).array();
    diagonal_.emplace_back(moving.select(step.inverse() + carried, 1));
    beside_.emplace_back(moving.select(turn / step.square(), 0));
    carried = moving.select(turn / step, 0);
  }
}

// log m - m + 1 = ∫ 1 / (1 + t) - 1 / (m + t) - (m - 1) / (1 + t)² dt over t > 0. The trapezoid
// rule in log t is exact to about 1e-11, and the Lanczos matrix gives (M + t)⁻¹ as a continued
// fraction.
LaneValues ConjugateGradients::log_remainder() const {
  constexpr double kStep = 0.75;
  LaneValues total = LaneValues::Zero();
  for (int node = -44; node <= 20 && !diagonal_.empty(); ++node) {
    const double t = std::exp(kStep * node);
    LaneValues resolvent = LaneValues::Zero();
    for (Index k = count(diagonal_) - 1; k >= 0; --k)
      resolvent = (diagonal_[k] + t - beside_[k] * resolvent).inverse();
    total += kStep * t * (1 / (1 + t) - resolvent - (diagonal_[0] - 1) / ((1 + t) * (1 + t)));
  }
  return first_squares_ * total;
}

}  // namespace elbo
