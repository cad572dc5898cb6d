// Distribution functions that turn a linear predictor into a probability.
#pragma once

#include "numeric/lane_math.h"

namespace elbo::ELBO_TARGET {

// log F(x) and log(1 - F(x)), each accurate far into both tails.
template <class T>
struct Tails {
  T lower;
  T upper;
};
using LogTails = Tails<Lanes>;

// log(F(b) - F(a)), taken from the upper tails if `high`, which is where both are near one.
template <class T, class Test>
ELBO_INLINE T log_between(const Tails<T>& a, const Tails<T>& b, const Test& high) {
  const T larger = select(high, a.upper, b.lower);
  const T smaller = select(high, b.upper, a.lower);
  return larger + log1m_exp(smaller - larger);
}

struct Logit {
  ELBO_INLINE static LogTails log_tails(const Lanes& x) {
    const Lanes shared = log1p_unit(exp(-abs(x)));
    return {min(x, 0.0) - shared, -max(x, 0.0) - shared};
  }
};

struct Probit {
  ELBO_INLINE static LogTails log_tails(const Lanes& x) {
    const Lanes scaled = scaled_normal_tail(abs(x));
    const Lanes exponent = -0.5 * x * x;
    const Lanes tail = scaled * exp(exponent);
    const Lanes log_small = log(scaled) + exponent;
    const Lanes log_large = -log1p_unit(tail / (1.0 - tail));
    const Mask negative = x < 0.0;
    return {select(negative, log_small, log_large), select(negative, log_large, log_small)};
  }
};

struct Cloglog {
  ELBO_INLINE static LogTails log_tails(const Lanes& x) {
    const Lanes upper = -exp(x);
    return {select(x < -40.0, x, log1m_exp(upper)), upper};
  }
};

}  // namespace elbo::ELBO_TARGET
