// Improves a proposal by looking along its axes, which needs no luck with draws.
#pragma once

#include <functional>
#include <vector>

#include "importance/proposal.h"
#include "numeric/workers.h"

namespace elbo {

struct Target {
  // Unnormalised, for each lane of the inner variables.
  std::function<Batch(const Vector& outer, const BatchMatrix& inner)> log_density;
  bool concurrent;  // whether threads may call it at once

  // Runs task(0), ..., task(tasks - 1), each of which may call `log_density`.
  void run(Workers& workers, Index tasks, const std::function<void(Index)>& task) const;
  // At a batch of the proposal's coordinates, with minus infinity for a failure.
  Batch at(const Proposal& proposal, const Matrix& t) const;
};

// Newton steps on the bound, for the position and length of the given axes. Returns whether they
// settled.
bool recentre(Proposal& proposal, const std::vector<Index>& axes, const Target& target,
              Workers& workers);

// Gives each of the given axes the shape that the target has along it.
void profile(Proposal& proposal, const std::vector<Index>& axes, const Target& target,
             Workers& workers);

}  // namespace elbo
