// Posterior means and covariances of the group effects, with no draws of the local ones.
#pragma once

#include <vector>

#include "regression/posterior/local_model.h"
#include "regression/posterior/posterior.h"

namespace elbo {

struct FactorMoments {
  Matrix mean;        // a column for each level
  Matrix covariance;  // likewise, with each level's matrix flattened
};

std::vector<FactorMoments> effect_moments(const LocalModel& model, const GlobalSample& sample);

}  // namespace elbo
