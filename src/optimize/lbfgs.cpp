#include "optimize/lbfgs.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace elbo {
namespace {

constexpr Index kMostPairs = 16;
constexpr int kMostFailures = 20;

}  // namespace

bool Lbfgs::tell(double value, const Vector& gradient) {
  if (finished_) return false;
  const bool finite = std::isfinite(value) && gradient.allFinite();
  if (std::isfinite(value_)) {
    Vector step = trial_ - point_;
    if (!finite || value < value_ + 1e-4 * step.dot(gradient_)) {
      shorten(finite ? value : -kInfinity);
      return false;
    }
    reach_ = std::max(1.0, 4 * step.cwiseAbs().maxCoeff());
    Vector fall = gradient_ - gradient;
    const double curvature = step.dot(fall);
    if (curvature > 1e-10 * step.norm() * fall.norm()) {
      scale_ = curvature / fall.squaredNorm();
      if (count(pairs_) == kMostPairs) pairs_.pop_front();
      pairs_.push_back({std::move(step), std::move(fall), curvature});
    } else {
      // The objective is not concave here, so the old curvature says nothing.
      pairs_.clear();
      scale_ = 4 * step.norm() / gradient_.norm();
    }
  } else if (!finite) {
    finished_ = true;
    return false;
  }
  point_ = trial_;
  value_ = value;
  gradient_ = gradient;
  failures_ = 0;
  aim();
  return true;
}

// Moves to the top of the parabola through what is known, within limits.
void Lbfgs::shorten(double value) {
  const double promised = (trial_ - point_).dot(gradient_);
  const double share = promised / (2 * (promised + value_ - value));
  trial_ = point_ + std::clamp(std::isfinite(share) ? share : 0, 0.1, 0.5) * (trial_ - point_);
  // At a kink, or at the limit of rounding, no step gains what the slope promises.
  if (promised < tolerance_ / 100) calm_ = 3;
  finished_ = converged() || ++failures_ > kMostFailures;
}

// The two-loop recursion.
void Lbfgs::aim() {
  Vector step = gradient_;
  std::array<double, kMostPairs> shares{};
  for (Index k = count(pairs_) - 1; k >= 0; --k) {
    shares[k] = pairs_[k].step.dot(step) / pairs_[k].curvature;
    step -= shares[k] * pairs_[k].fall;
  }
  step *= scale_;
  for (Index k = 0; k < count(pairs_); ++k) {
    step += (shares[k] - pairs_[k].fall.dot(step) / pairs_[k].curvature) * pairs_[k].step;
  }
  const double promised = step.dot(gradient_) / 2;
  calm_ = promised == 0 ? 3 : promised < tolerance_ ? calm_ + 1 : 0;
  finished_ = converged() || !std::isfinite(promised);
  if (!finished_) trial_ = point_ + std::min(1.0, reach_ / step.cwiseAbs().maxCoeff()) * step;
}

}  // namespace elbo
