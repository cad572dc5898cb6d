// The width of a batch. It is the same on every CPU, so that no decision depends on the CPU.
#pragma once

#include <array>
#include <cstddef>
#include <limits>

namespace elbo {

using Index = std::ptrdiff_t;

inline constexpr Index kLanes = 8;

// One number for each draw of a batch.
using Batch = std::array<double, kLanes>;

// The smallest whole number of batches that holds `count` numbers, counted in numbers.
constexpr Index padded(Index count) { return (count + kLanes - 1) / kLanes * kLanes; }

template <class Container>
constexpr Index count(const Container& container) {
  return static_cast<Index>(container.size());
}

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();
inline constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();
inline constexpr double kLogRootTwoPi = 0.91893853320467274178;
inline constexpr double kLogTwo = 0.69314718055994530942;
inline constexpr double kUpperQuartile = 0.6744897501960817;  // of the standard normal
inline constexpr double kPi = 3.14159265358979323846;

}  // namespace elbo
