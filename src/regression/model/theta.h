// The hyperparameters θ at one value, in the form that the kernels read.
#pragma once

#include <vector>

namespace elbo {

struct Theta {
  std::vector<std::vector<double>> precision;  // of one level's effects, for each factor
  std::vector<double> chain_precision;         // the chain's factors as one block diagonal matrix
  double log_root_precision = 0;               // ½ log det of the precision of all effects
  std::vector<double> family;                  // the response distribution's parameters
  double site_scale = 1;            // sites are stored for unit dispersion, and multiplied by this
  double log_covariance_prior = 0;  // both priors are densities of the unconstrained θ
  double log_family_prior = 0;

  double log_prior() const { return log_covariance_prior + log_family_prior; }
};

}  // namespace elbo
