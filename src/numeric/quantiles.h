// Quantiles of a sample, at rising probabilities.
#pragma once

#include <vector>

#include "numeric/eigen.h"

namespace elbo {

// Each is the smallest value with at least that share of the sample at or below it.
Vector quantiles(Vector values, const std::vector<double>& probabilities);

// Interpolates between distinct values, each placed at the middle of its share of the weight.
Vector weighted_quantiles(const Vector& values, const std::vector<double>& weights,
                          const std::vector<double>& probabilities);

}  // namespace elbo
