// The density proportional to exp(f), on a fixed set of points about its mode. The result is a
// smooth function of f, which coordinate ascent needs for its bound to rise.
#pragma once

#include <functional>

#include "optimize/mode.h"

namespace elbo {

struct FreeForm {
  Mode mode;
  Matrix points;  // in columns
  Vector weights;
  double log_normaliser = 0;

  // The first guess at the mode.
  explicit FreeForm(const Vector& start);

  // Starts from the last mode, and uses an even number of points. Without variables it has one.
  void fit(const std::function<double(const Vector&)>& f, Index size);

 private:
  Matrix scores_;
};

}  // namespace elbo
