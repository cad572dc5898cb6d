#include "distributions/incomplete.h"

#include <boost/math/special_functions/beta.hpp>
#include <boost/math/special_functions/gamma.hpp>
#include <cmath>

#include "numeric/batch.h"

namespace elbo {
namespace {

namespace policies = boost::math::policies;

// An optimiser tries wild values, and must hear of failure by a NaN.
using Quiet = policies::policy<
    policies::promote_double<false>, policies::domain_error<policies::ignore_error>,
    policies::pole_error<policies::ignore_error>, policies::overflow_error<policies::ignore_error>,
    policies::evaluation_error<policies::ignore_error>,
    policies::rounding_error<policies::ignore_error>, policies::max_series_iterations<10000>>;

bool is_tame(double shape, double x) { return shape < 1e9 && std::isfinite(x); }

}  // namespace

double gamma_below(double shape, double x) {
  if (!is_tame(shape, x)) return kNaN;
  return shape <= 0 ? 1 : x <= 0 ? 0 : boost::math::gamma_p(shape, x, Quiet());
}

double gamma_above(double shape, double x) {
  if (!is_tame(shape, x)) return kNaN;
  return shape <= 0 ? 0 : x <= 0 ? 1 : boost::math::gamma_q(shape, x, Quiet());
}

double beta_below(double a, double b, double x) {
  if (!is_tame(a + b, x)) return kNaN;
  if (a <= 0 || b <= 0) return a <= 0 ? 1 : 0;
  return x <= 0 ? 0 : x >= 1 ? 1 : boost::math::ibeta(a, b, x, Quiet());
}

double gamma_below_slope(double shape, double x) {
  const bool inside = is_tame(shape, x) && shape > 0 && x > 0;
  return inside ? boost::math::gamma_p_derivative(shape, x, Quiet()) : 0;
}

double beta_below_slope(double a, double b, double x) {
  const bool inside = is_tame(a + b, x) && a > 0 && b > 0 && x > 0 && x < 1;
  return inside ? boost::math::ibeta_derivative(a, b, x, Quiet()) : 0;
}

}  // namespace elbo
