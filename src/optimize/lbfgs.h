// Limited-memory BFGS ascent (Nocedal, 1980). The caller evaluates each trial point, which lets
// eight searches share one batch of a model, and is why no library's loop would do.
#pragma once

#include <deque>

#include "numeric/eigen.h"

namespace elbo {

class Lbfgs {
 public:
  // It has converged when three steps running promise less than `tolerance`.
  Lbfgs(const Vector& start, double tolerance)
      : point_(start), trial_(start), tolerance_(tolerance) {}

  const Vector& trial() const { return trial_; }
  // Takes the objective at the trial point, and returns whether that became the best point.
  // A value that is not finite shortens the step.
  bool tell(double value, const Vector& gradient);

  bool finished() const { return finished_; }
  bool converged() const { return calm_ >= 3; }
  const Vector& point() const { return point_; }
  double value() const { return value_; }

 private:
  struct Pair {
    Vector step;
    Vector fall;  // of the gradient
    double curvature;
  };

  void shorten(double value);
  void aim();

  Vector point_;
  Vector trial_;
  Vector gradient_;
  double value_ = -kInfinity;
  double tolerance_;
  std::deque<Pair> pairs_;
  double scale_ = 1;  // of the inverse curvature, in directions not yet seen
  double reach_ = 1;  // no coordinate moves further in one step
  int failures_ = 0;
  int calm_ = 0;
  bool finished_ = false;
};

}  // namespace elbo
