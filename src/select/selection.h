// Coordinate ascent for sparse regression. The priors' scales and sparsity maximise the bound.
#pragma once

#include <cstdint>
#include <vector>

#include "importance/report.h"
#include "select/columns.h"

namespace elbo {

struct SelectSettings {
  Index effects;  // the most single effects, or zero for spike and slab
  double level;   // of the credible sets
  Index max_iterations;
  double tolerance;
};

// One effect that sits on one of the columns, or for spike and slab each column's own effect.
struct Effect {
  Vector chance;
  Vector mean;  // these two are given that it is there
  Vector variance;
  double prior_variance = 0;  // zero for an effect that the data do not need
  double divergence = 0;      // from its prior

  Vector expected() const { return chance.cwiseProduct(mean); }
};

struct CredibleSet {
  std::vector<Index> columns;
  double coverage;
  double purity;  // the least absolute correlation between its columns
};

struct Selection {
  std::vector<Effect> effects;
  double residual_variance = 1;
  std::vector<CredibleSet> sets;
  Report report;
};

Selection select_columns(Columns& columns, const SelectSettings& settings, Workers& workers);

}  // namespace elbo
