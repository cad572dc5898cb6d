// Checks a proposal against its target, and corrects it by importance weights where it must.
#pragma once

#include <vector>

#include "importance/sample.h"

namespace elbo {

// Weighted draws in groups that share their outer variables.
struct Draws {
  Matrix outer;              // a column for each group
  std::vector<Index> start;  // each group's first draw, and then the total
  Matrix inner;              // a column for each draw
  Vector weights;
};

struct Approximation {
  enum class Kind {
    kClose,      // the proposal is so near the target that it needs no weights
    kWeighted,   // the sample's weights correct it
    kUnchecked,  // it has too many dimensions for weights to work
  };

  Kind kind;
  Proposal proposal;
  Sample sample;
  std::vector<double> trace;  // the bound after each round
  double log_evidence;
  double effective_draws;
  double pareto_shape;
  bool enough;  // whether the draws suffice for summaries

  // A few thousand draws, with `passive` more inner variables that are standard normal. Unweighted
  // draws come in `groups` groups, or each on its own if that is zero.
  Draws draws(Index passive, Index groups) const;
};

// The first look at a proposal, which takes a few dozen draws.
Sample pilot(const Proposal& proposal, const Target& target, Workers& workers);

// Whether a sample's weights are so even that its proposal can stand for the target.
bool is_close(const Sample& sample);

// Whether a sample was costly, and is large and even enough for its moments to stand for it.
bool is_matchable(const Sample& sample, double batch_cost);

struct Effort {
  // A count of work, in units of about a nanosecond, which sets how many draws are affordable. No
  // clock is read, so results repeat.
  double batch_cost;
  Index most_batches = 16384;
};

// `first_look` is a pilot of this proposal, or empty.
Approximation approximate(Proposal proposal, Sample first_look, const Target& target, Effort effort,
                          Workers& workers);

}  // namespace elbo
