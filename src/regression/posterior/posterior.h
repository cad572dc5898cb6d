// The outcome of a fit: a weighted sample of θ and the globals, and the local effects given those.
#pragma once

#include <vector>

#include "importance/report.h"
#include "numeric/eigen.h"
#include "regression/model/effects.h"

namespace elbo {

struct GlobalSample {
  Matrix theta;    // a column for each draw
  Matrix globals;  // likewise
  Vector weights;
  // The first draw of each run that counts as having one θ, and then the total.
  std::vector<Index> start;
};

struct Posterior {
  GlobalSample sample;
  LocalEffects local;
  Report report;
  Index sweeps = 0;  // how often the local effects were updated
};

}  // namespace elbo
