// Carries draws of q to the posterior by Hamiltonian moves, in many short chains at once. This is
// the correction for when importance weights fail, which in many dimensions they do however good q
// is.
#pragma once

#include "blackbox/variational.h"

namespace elbo {

struct Moved {
  Matrix draws;
  double log_evidence;
  double effective_draws;  // the least over the variables and their squares
  double divergent;        // the share of moves whose energy blew up
  bool trusted;
};

// `starts` holds the chains' first points in columns, and is recycled. `budget` is in units of the
// density's cost.
Moved move_to_posterior(const Density& density, const Frame& frame, const Matrix& starts,
                        double budget, std::uint64_t seed, Workers& workers);

}  // namespace elbo
