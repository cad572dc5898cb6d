// Rules for expectations under a standard normal: E f(ξ) ≈ Σ weight[k] f(node[k]).
#pragma once

#include <vector>

#include "numeric/batch.h"

namespace elbo {

struct Rule {
  std::vector<double> nodes;  // one point after another
  std::vector<double> weights;
  // log(weight / normal density at the node), less the density's constant: the weights that turn
  // the rule into one for ∫ f(ξ) dξ.
  std::vector<double> log_volumes;

  Index size() const { return count(weights); }
};

// No rule has more points than this.
inline constexpr Index kMostNodes = 512;

Rule gauss_hermite(Index nodes);

// Rules of rising accuracy in `dimension` dimensions: products of Gauss-Hermite rules while they
// are small, and quasi-random points with exact first and second moments beyond that.
std::vector<Rule> rule_ladder(Index dimension);

}  // namespace elbo
