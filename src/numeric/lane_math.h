// Elementary and special functions on lanes, each good to a few units in the last place.
#pragma once

#include "numeric/lanes.h"

namespace elbo::ELBO_TARGET {

// c[0] + c[1] x + c[2] x² + ..., with even and odd powers apart to halve the chain of latencies.
template <int N>
ELBO_INLINE Lanes polynomial(const Lanes& x, const double (&c)[N]) {
  const Lanes square = x * x;
  Lanes even = c[(N - 1) / 2 * 2];
  Lanes odd = c[N / 2 * 2 - 1];
  ELBO_UNROLL for (int i = (N - 1) / 2 * 2 - 2; i >= 0; i -= 2) even = even * square + c[i];
  ELBO_UNROLL for (int i = N / 2 * 2 - 3; i >= 1; i -= 2) odd = odd * square + c[i];
  return odd * x + even;
}

// (eˣ - 1) / x for |x| <= log(2) / 2, by its Taylor series.
ELBO_INLINE Lanes exp_slope(const Lanes& x) {
  constexpr double kTerms[] = {1.0,          1.0 / 2,       1.0 / 6,        1.0 / 24,
                               1.0 / 120,    1.0 / 720,     1.0 / 5040,     1.0 / 40320,
                               1.0 / 362880, 1.0 / 3628800, 1.0 / 39916800, 1.0 / 479001600};
  return polynomial(x, kTerms);
}

// Saturates beyond ±600, which leaves room to scale and add results without overflow.
ELBO_INLINE Lanes exp(const Lanes& argument) {
  // Adding 1.5 * 2⁵² rounds to an integer and leaves it in the low bits, here with the exponent
  // bias.
  constexpr double kRounder = 6755399441055744.0 + 1023;
  constexpr double kLogTwoHigh = 0.693145751953125;  // few bits, so n times it is exact
  constexpr double kLogTwoLow = 1.42860682030941723212e-6;
  const Lanes x = min(max(argument, -600.0), 600.0);
  const Lanes rounded = x * (1 / kLogTwo) + kRounder;
  const Lanes n = rounded - kRounder;
  const Lanes rest = (x - n * kLogTwoHigh) - n * kLogTwoLow;
  return (exp_slope(rest) * rest + 1.0) * shift_left(rounded, 52);
}

ELBO_INLINE Lanes expm1(const Lanes& x) {
  return select(abs(x) < kLogTwo / 2, x * exp_slope(x), exp(x) - 1.0);
}

// log((1 + s) / (1 - s)) for |s| <= 0.172, by its Taylor series.
ELBO_INLINE Lanes log_ratio(const Lanes& s) {
  constexpr double kTerms[] = {2.0,      2.0 / 3,  2.0 / 5,  2.0 / 7,  2.0 / 9,
                               2.0 / 11, 2.0 / 13, 2.0 / 15, 2.0 / 17, 2.0 / 19};
  return s * polynomial(s * s, kTerms);
}

// For positive, finite x. Writes x = 2ⁿ m with m in [√½, √2).
ELBO_INLINE Lanes log(const Lanes& x) {
  constexpr std::uint64_t kOne = 0x3ff0000000000000ULL;
  constexpr std::uint64_t kRootHalf = 0x3fe6a09e667f3bcdULL;
  constexpr std::uint64_t kMantissa = 0x000fffffffffffffULL;
  constexpr std::uint64_t kTwoTo52 = 0x4330000000000000ULL;
  const Lanes moved = add_bits(x, kOne - kRootHalf);
  const Lanes n = add_bits(shift_right(moved, 52), kTwoTo52) - (4503599627370496.0 + 1023);
  const Lanes m = add_bits(keep_bits(moved, kMantissa), kRootHalf);
  // The last term passes a NaN on, which the bit operations would lose.
  return n * kLogTwo + log_ratio((m - 1.0) / (m + 1.0)) + x * 0.0;
}

// log(1 + x) for x in [0, 1].
ELBO_INLINE Lanes log1p_unit(const Lanes& x) {
  const Mask small = x < 0.41421356237309503;
  const Lanes s = select(small, x, x - 1.0) / select(small, x + 2.0, x + 3.0);
  return log_ratio(s) + select(small, 0.0, kLogTwo);
}

// For x > -1.
ELBO_INLINE Lanes log1p(const Lanes& x) {
  return select(abs(x) < 0.29, log_ratio(x / (x + 2.0)), log(x + 1.0));
}

// For positive x. One of Newton's steps restores the digits that the logarithm loses.
ELBO_INLINE Lanes sqrt(const Lanes& x) {
  const Lanes rough = exp(0.5 * log(x));
  return 0.5 * (rough + x / rough);
}

// log(1 + eˣ)
ELBO_INLINE Lanes softplus(const Lanes& x) { return max(x, 0.0) + log1p_unit(exp(-abs(x))); }

// log(1 - eˣ) for x <= 0, kept finite at zero.
ELBO_INLINE Lanes log1m_exp(const Lanes& x) { return log(max(-expm1(x), 1e-300)); }

// log Γ(x) for x > 0: Stirling's series at x + 10, brought back by the recurrence.
ELBO_INLINE Lanes lgamma(const Lanes& x) {
  constexpr double kTerms[] = {1.0 / 12,    -1.0 / 360, 1.0 / 1260,
                               -1.0 / 1680, 1.0 / 1188, -691.0 / 360360};
  const Mask small = x < 10.0;
  const Lanes low = min(x, 10.0);
  Lanes product = low;
  ELBO_UNROLL for (int i = 1; i < 10; ++i) product = product * (low + i);
  const Lanes y = select(small, x + 10.0, x);
  const Lanes inverse = 1.0 / y;
  return (y - 0.5) * log(y) - y + kLogRootTwoPi + inverse * polynomial(inverse * inverse, kTerms) -
         select(small, log(product), 0.0);
}

// The derivative of lgamma, by the same series and recurrence.
ELBO_INLINE Lanes digamma(const Lanes& x) {
  constexpr double kTerms[] = {1.0 / 12,   -1.0 / 120, 1.0 / 252,
                               -1.0 / 240, 1.0 / 132,  -691.0 / 32760};
  const Lanes low = min(x, 10.0);
  Lanes product = low;
  Lanes product_slope = 1.0;
  ELBO_UNROLL for (int i = 1; i < 10; ++i) {
    product_slope = product_slope * (low + i) + product;
    product = product * (low + i);
  }
  const Lanes y = select(x < 10.0, x + 10.0, x);
  const Lanes inverse = 1.0 / y;
  const Lanes square = inverse * inverse;
  return log(y) - 0.5 * inverse - square * polynomial(square, kTerms) -
         select(x < 10.0, product_slope / product, 0.0);
}

// exp(x² / 2) P(Z > x) for x >= 0 and standard normal Z. Times (x + 5), it is nearly a polynomial
// in t = (x - 5) / (x + 5); these are the terms of its Chebyshev interpolant, good to 1e-15.
ELBO_INLINE Lanes scaled_normal_tail(const Lanes& x) {
  constexpr double kTerms[] = {
      0.76919304975006297,     -0.66538250289006839,    0.49530561596999373,
      -0.31353315667043613,    0.16502036616910737,     -0.069118638725453027,
      0.020795066827479357,    -0.0029933765747193969,  -0.00079786967110366958,
      0.00054489794667893015,  -5.9374254572626344e-05, -4.9758894070727901e-05,
      1.6676472037663173e-05,  3.9720404941463944e-06,  -2.7598749410219641e-06,
      -3.2349752237852993e-07, 4.2180192145092112e-07,  2.9828593613267889e-08,
      -5.8140759654532121e-08, -2.3627806826406506e-09, 5.1514914853323221e-09};
  const Lanes inverse = 1.0 / (x + 5.0);
  return polynomial((x - 5.0) * inverse, kTerms) * inverse;
}

}  // namespace elbo::ELBO_TARGET
