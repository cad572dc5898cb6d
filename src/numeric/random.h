// Counter-based random numbers. A stream belongs to a task, so no result depends on the threads.
#pragma once

#include <threefry.h>

#include <boost/random/normal_distribution.hpp>
#include <cstdint>

namespace elbo {

class RandomStream {
 public:
  RandomStream(std::uint64_t seed, std::uint64_t task) { engine_.set_key(seed, task); }

  std::uint64_t bits() { return engine_(); }
  double uniform() { return (static_cast<double>(engine_() >> 11U) + 0.5) * 0x1p-53; }
  double normal() { return boost::random::normal_distribution<double>()(engine_); }

 private:
  sitmo::threefry_20_64 engine_;
};

}  // namespace elbo
