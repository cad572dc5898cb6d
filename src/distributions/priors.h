// Normalised log densities of the priors on scales and correlations.
#pragma once

#include <cmath>

#include "numeric/batch.h"

namespace elbo {

inline double normal_log_density(double x, double sd) {
  return -0.5 * (x / sd) * (x / sd) - std::log(sd) - kLogRootTwoPi;
}

inline double exponential_log_density(double x) { return -x; }

// Student's t with three degrees of freedom, folded at zero.
inline double half_student3_log_density(double x, double scale) {
  const double z = x / scale;
  return std::log(4 / (kPi * std::sqrt(3.0) * scale)) - 2 * std::log1p(z * z / 3);
}

// A beta(a, a) variable stretched to (-1, 1), given log(1 - x²). Here a is 1, 1.5, 2, ...
inline double symmetric_beta_log_density(double log_one_minus_square, int twice_a) {
  // The integral of (1 - x²)^(a - 1) is π at a = ½ and 2 at a = 1, and shrinks by 2a / (2a + 1).
  double integral = twice_a % 2 == 1 ? kPi : 2;
  for (int k = 2 - twice_a % 2; k < twice_a; k += 2) integral *= k / (k + 1.0);
  return (twice_a / 2.0 - 1) * log_one_minus_square - std::log(integral);
}

}  // namespace elbo
