// Each elementwise operation's value from its operands x, and its slope in operand J given the
// value y.
#pragma once

#include <cmath>
#include <type_traits>

#include "distributions/incomplete.h"
#include "distributions/links.h"

namespace elbo::ELBO_TARGET::ops {

#define ELBO_OPERATION(Name, operands, value_formula, slope_formula)         \
  struct Name {                                                              \
    static constexpr int kOperands = operands;                               \
    ELBO_INLINE static Lanes value(const Lanes* x) { return value_formula; } \
    template <int J>                                                         \
    ELBO_INLINE static Lanes slope([[maybe_unused]] const Lanes* x,          \
                                   [[maybe_unused]] const Lanes& y) {        \
      return slope_formula;                                                  \
    }                                                                        \
  };

// Zero counts as this in logs and roots, so that 0 log 0 and its slope are zero.
inline constexpr double kTiny = 1e-300;

ELBO_INLINE Lanes unless_negative(const Lanes& x, const Lanes& value) {
  return select(x < 0.0, kNaN, value);
}

ELBO_INLINE Lanes checked_log(const Lanes& x) { return unless_negative(x, log(max(x, kTiny))); }

ELBO_INLINE Lanes log_normal_density(const Lanes& x) { return -0.5 * x * x - kLogRootTwoPi; }

template <class Function>
Lanes by_lane(Function function, const Lanes& a, const Lanes& b) {
  Batch first = a.batch();
  const Batch second = b.batch();
  for (Index lane = 0; lane < kLanes; ++lane) first[lane] = function(first[lane], second[lane]);
  return Lanes::load(first.data());
}

template <class Function>
Lanes by_lane(Function function, const Lanes* x) {
  Batch first = x[0].batch();
  const Batch second = x[1].batch();
  const Batch third = x[2].batch();
  for (Index lane = 0; lane < kLanes; ++lane) {
    first[lane] = function(first[lane], second[lane], third[lane]);
  }
  return Lanes::load(first.data());
}

// The incomplete functions have no closed slope in their shapes. A central difference gives 9
// digits.
template <class Operation, int J>
Lanes shape_slope(const Lanes* x) {
  Lanes moved[Operation::kOperands];
  for (int j = 0; j < Operation::kOperands; ++j) moved[j] = x[j];
  const Lanes step = 1e-5 * min(x[J], sqrt(max(x[J], kTiny)));
  moved[J] = x[J] + step;
  const Lanes ahead = Operation::value(moved);
  moved[J] = x[J] - step;
  return select(0.0 < step, (ahead - Operation::value(moved)) / (2.0 * step), 0.0);
}

ELBO_OPERATION(Copy, 1, x[0], 1.0)
ELBO_OPERATION(Add, 2, x[0] + x[1], 1.0)
ELBO_OPERATION(Subtract, 2, x[0] - x[1], J == 0 ? 1.0 : -1.0)
ELBO_OPERATION(Multiply, 2, x[0] * x[1], x[1 - J])
ELBO_OPERATION(Square, 1, x[0] * x[0], 2.0 * x[0])
ELBO_OPERATION(Divide, 2, x[0] / x[1], (J == 0 ? Lanes(1.0) : -y) / x[1])
ELBO_OPERATION(Power, 2, exp(x[1] * checked_log(x[0])),
               J == 0 ? select(0.0 < x[0], x[1] * y / x[0], 0.0) : y * checked_log(x[0]))
ELBO_OPERATION(Exp, 1, exp(x[0]), y)
ELBO_OPERATION(Log, 1, checked_log(x[0]), 1.0 / max(x[0], kTiny))
ELBO_OPERATION(Log1p, 1, select(-1.0 < x[0], log1p(x[0]), checked_log(x[0] + 1.0)),
               1.0 / max(x[0] + 1.0, kTiny))
ELBO_OPERATION(Log1mExp, 1, unless_negative(-x[0], log1m_exp(x[0])), -exp(x[0] - y))
ELBO_OPERATION(Softplus, 1, softplus(x[0]), exp(x[0] - y))
// Two infinite operands would leave a NaN in their difference.
ELBO_OPERATION(LogAddExp, 2,
               select(x[0] < x[1], x[1], x[0]) +
                   log1p_unit(exp(-abs(max(x[0], -1e300) - max(x[1], -1e300)))),
               exp(x[J] - max(y, -1e300)))
ELBO_OPERATION(Sqrt, 1, unless_negative(x[0], sqrt(max(x[0], kTiny))), 0.5 / y)
ELBO_OPERATION(Logistic, 1, 1.0 / (1.0 + exp(-x[0])), y*(1.0 - y))
ELBO_OPERATION(NormalCdf, 1, exp(Probit::log_tails(x[0]).lower), exp(log_normal_density(x[0])))
ELBO_OPERATION(LogNormalCdf, 1, Probit::log_tails(x[0]).lower, exp(log_normal_density(x[0]) - y))
ELBO_OPERATION(Lgamma, 1, select(0.0 < x[0], lgamma(x[0]), kNaN), digamma(x[0]))
ELBO_OPERATION(Select, 3, select(x[0] < 0.0, x[1], x[2]),
               select(x[0] < 0.0, J == 1 ? 1.0 : 0.0, J == 2 ? 1.0 : 0.0))
ELBO_OPERATION(GammaBelow, 2, by_lane(gamma_below, x[0], x[1]),
               (J == 0 ? shape_slope<GammaBelow, 0>(x) : by_lane(gamma_below_slope, x[0], x[1])))
ELBO_OPERATION(GammaAbove, 2, by_lane(gamma_above, x[0], x[1]),
               (J == 0 ? shape_slope<GammaAbove, 0>(x) : -by_lane(gamma_below_slope, x[0], x[1])))
ELBO_OPERATION(BetaBelow, 3, by_lane(beta_below, x),
               (J < 2 ? shape_slope<BetaBelow, J>(x) : by_lane(beta_below_slope, x)))

#undef ELBO_OPERATION

// The slopes of these need no operand.
template <class Operation>
inline constexpr bool kIsLinear =
    std::is_same_v<Operation, Copy> || std::is_same_v<Operation, Add> ||
    std::is_same_v<Operation, Subtract>;

}  // namespace elbo::ELBO_TARGET::ops
