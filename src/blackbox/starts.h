// Finds where a posterior's mass is, by climbing from many points at once.
#pragma once

#include "blackbox/variational.h"

namespace elbo {

// Where to look for the continuous variables: around `point`, and also within the prior's spread.
struct Guess {
  Vector point;
  Vector prior_centre;
  Vector prior_scale;
};

struct Starts {
  // A Gaussian for each mode that may matter, the heaviest first. It is Laplace's, or where the
  // density has no useful mode, as in a funnel, one fitted to the bound itself.
  std::vector<Frame> frames;
  Matrix points;   // where the first searches ended, in columns and the best first
  bool all_found;  // false if new modes kept turning up
};

// Retunes `density` on the way. Throws std::domain_error if it is nowhere finite, and
// std::range_error if it rises without end.
Starts find_starts(Density& density, const Guess& guess, const Method& method, Workers& workers);

// Whether each frame's centre is near the other's, in the other's sds.
bool overlap(const Frame& a, const Frame& b);

// Modes this many nats lighter than the heaviest are left out.
inline constexpr double kNegligible = 12;

}  // namespace elbo
