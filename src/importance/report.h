// How a fit ended.
#pragma once

#include <cmath>
#include <string>
#include <vector>

#include "numeric/batch.h"

namespace elbo {

struct Report {
  double elbo = kNaN;
  double log_evidence = kNaN;
  std::vector<double> trace;
  bool converged = true;
  std::string correction = "none";  // or "moments", "weights", "centre" or "moves"
  std::string doubt;                // why the answer can't be trusted, if it can't
  double effective_draws = kNaN;
  double pareto_shape = kNaN;
  double theta_points = kInfinity;  // the effective number of distinct values of θ in the sample
  Index modes = 1;
};

}  // namespace elbo
