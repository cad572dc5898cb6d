#include "numeric/quasi_random.h"

#include <algorithm>
#include <boost/math/special_functions/erf.hpp>
#include <boost/random/sobol.hpp>
#include <cmath>
#include <cstdint>

#include "numeric/dense.h"
#include "numeric/random.h"

namespace elbo {
namespace {

// Sobol points have no advantage in more dimensions than this, so the rest are pseudo-random.
constexpr Index kSobolDimensions = 256;

std::uint32_t reverse_bits(std::uint32_t bits) {
  bits = __builtin_bswap32(bits);
  bits = (bits & 0x0f0f0f0fU) << 4U | (bits >> 4U & 0x0f0f0f0fU);
  bits = (bits & 0x33333333U) << 2U | (bits >> 2U & 0x33333333U);
  return (bits & 0x55555555U) << 1U | (bits >> 1U & 0x55555555U);
}

// Permutes each binary digit depending on the digits before it, which keeps the points' strata.
// Sums and products carry only upwards, so they do that to the reversed digits.
std::uint32_t scramble(std::uint32_t digits, std::uint64_t key) {
  std::uint32_t bits = reverse_bits(digits) + static_cast<std::uint32_t>(key);
  for (unsigned round = 1; round <= 4; ++round) {
    bits ^= bits * (static_cast<std::uint32_t>(key >> (8U * round)) << 1U);
  }
  return reverse_bits(bits);
}

double normal_quantile(double probability) {
  using InDouble = boost::math::policies::policy<boost::math::policies::promote_double<false>>;
  return -std::sqrt(2.0) * boost::math::erfc_inv(2 * probability, InDouble());
}

}  // namespace

Matrix normal_points(Range coordinates, Range points) {
  const Index dimension = coordinates.first + coordinates.size;
  const Index even = std::min(dimension, kSobolDimensions);
  Matrix values(dimension, points.size);
  if (coordinates.size == 0) return values.topRows(0);
  RandomStream random(0, 0);
  std::vector<std::uint64_t> keys(even);
  for (std::uint64_t& key : keys) key = random.bits();
  // Boost leaves out the first point, the origin, without which the strata are uneven.
  boost::random::sobol_engine<std::uint32_t, 32> sobol(even);
  if (points.first > 0) sobol.seed(static_cast<std::uint32_t>(points.first - 1));
  for (Index i = 0; i < points.size; ++i) {
    for (Index d = 0; d < even; ++d) {
      const std::uint32_t digits = scramble(points.first + i == 0 ? 0 : sobol(), keys[d]);
      if (d >= coordinates.first) values(d, i) = normal_quantile((digits + 0.5) * 0x1p-32);
    }
    if (dimension > even) random = RandomStream(1, points.first + i);
    for (Index d = even; d < dimension; ++d) values(d, i) = random.normal();
  }
  return values.bottomRows(coordinates.size);
}

Matrix standardised_points(Range coordinates, Index size) {
  const Index pairs = size / 2;
  Matrix half = normal_points(coordinates, {0, pairs});
  if (pairs >= 4 * coordinates.size) {
    half = solve_lower(cholesky(half * half.transpose() / static_cast<double>(pairs)), half);
  }
  Matrix points(coordinates.size, size);
  for (Index i = 0; i < pairs; ++i) {
    points.col(2 * i) = half.col(i);
    points.col(2 * i + 1) = -half.col(i);
  }
  return points;
}

}  // namespace elbo
