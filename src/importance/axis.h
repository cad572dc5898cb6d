// A free-form density on the line, with mean zero and variance one.
#pragma once

#include <vector>

#include "numeric/batch.h"

namespace elbo {

class Axis {
 public:
  // The standard normal.
  Axis() = default;
  // Joins unnormalised log densities at rising knots by straight lines, and standardises the
  // result.
  Axis(std::vector<double> knots, std::vector<double> log_densities);

  bool is_free_form() const { return !knots_.empty(); }

  // The mean and sd that standardising took out.
  double location() const { return location_; }
  double scale() const { return scale_; }

  // The point with the same rank as `score` has under the standard normal.
  double from_normal(double score) const;
  double log_density(double point) const;

 private:
  double quantile(double probability) const;

  std::vector<double> knots_;
  std::vector<double> log_densities_;
  std::vector<double> below_;  // the probability below each knot
  double location_ = 0;
  double scale_ = 1;
};

}  // namespace elbo
