// Evaluates the unconstrained vector θ, as priors.h lays it out.
#pragma once

#include <vector>

#include "distributions/response.h"
#include "graph/machine.h"
#include "regression/model/layout.h"
#include "regression/model/priors.h"
#include "regression/model/theta.h"

namespace elbo {

class Hyperparameters {
 public:
  struct Natural {
    // Each factor's Cholesky factor of one level's covariance, or its shared scale alone.
    std::vector<Matrix> roots;
    std::vector<double> family;
    double log_covariance_prior;
    double log_family_prior;
  };

  Hyperparameters(const Layout& layout, ResponseTraits traits, Priors priors,
                  const GraphKernels& kernels);

  Index size() const { return covariance_size() + family_size(); }
  Index covariance_size() const { return priors_.covariance_size(); }
  Index family_size() const { return priors_.family_size(); }
  const ResponseTraits& traits() const { return traits_; }

  Vector start() const;
  // One for each scale, and zero elsewhere.
  Vector scale_indicator() const;
  Natural natural(const Vector& theta) const;
  Theta at(const Vector& theta) const;

  // The Gaussian algebra takes each coefficient to be normal, with mean zero and this precision.
  Vector coefficient_precision() const;
  bool has_other_priors() const { return !priors_.coefficients.empty(); }
  // The log of the coefficients' real prior over that one.
  Batch coefficient_log_ratio(const BatchMatrix& coefficients) const;

  // Fills in `chain_precision` from `precision`.
  void gather_chain(Theta& theta) const;

  // E log p(u | θ), less its 2π, given each factor's Σ E[u u'] over its levels.
  static double expected_log_density(const Theta& theta, const std::vector<Matrix>& second_moments);

 private:
  const Layout& layout_;
  ResponseTraits traits_;
  Priors priors_;
  Machine theta_machine_;
  Machine ratio_machine_;
};

}  // namespace elbo
