// Which rows of the log density's terms each input enters: its Markov blanket.
#pragma once

#include <vector>

#include "graph/graph.h"
#include "numeric/eigen.h"

namespace elbo {

class Blankets {
 public:
  explicit Blankets(const Graph& graph);

  // How many rows the terms have in all.
  Index elements() const { return elements_; }

  // For each input, a sum of `elements` that holds all those it enters. `total` is that of them
  // all.
  BatchMatrix sums(const BatchMatrix& elements, const Batch& total) const;

  // Splits the inputs from `first` on into sets whose members share no row.
  std::vector<std::vector<Index>> independent_sets(Index first) const;

 private:
  Index elements_ = 0;
  std::vector<bool> everywhere_;  // inputs that are taken to enter every row
  std::vector<std::vector<Index>> rows_;
};

}  // namespace elbo
