// The outcome of a fit: a weighted sample of θ and the globals, and the local effects given those.
#pragma once

#include <cmath>
#include <string>
#include <vector>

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

struct Report {
  double elbo = NAN;
  double log_evidence = NAN;
  std::vector<double> trace;
  bool converged = true;
  std::string correction = "none";  // or "moments", "weights" or "centre"
  std::string doubt;                // why the answer can't be trusted, if it can't
  double effective_draws = NAN;
  double pareto_shape = NAN;
  double theta_points = INFINITY;  // the effective number of distinct values of θ in the sample
};

struct Posterior {
  GlobalSample sample;
  LocalEffects local;
  Report report;
};

}  // namespace elbo
