// The unconstrained vector θ and its prior. For each term in turn it holds log scales and then
// atanh of the canonical partial correlations. The family's log dispersion, or the log gaps between
// its thresholds, come last.
#pragma once

#include <vector>

#include "distributions/response.h"
#include "numeric/eigen.h"
#include "regression/model/layout.h"
#include "regression/model/theta.h"

namespace elbo {

// The scale of the priors on coefficients, thresholds and group scales, once R has standardised
// the data.
inline constexpr double kPriorScale = 2.5;

class Hyperparameters {
 public:
  // `threshold_means` are the prior means of an ordinal response's thresholds.
  Hyperparameters(const Layout& layout, ResponseTraits traits, std::vector<double> threshold_means);

  Index size() const { return covariance_size_ + family_size_; }
  Index covariance_size() const { return covariance_size_; }
  Index family_size() const { return family_size_; }
  const ResponseTraits& traits() const { return traits_; }

  Vector start() const;
  // One for each log scale, and zero elsewhere.
  Vector scale_indicator() const;
  Theta at(const Vector& theta) const;
  // The covariance of one level's effects, for each factor.
  std::vector<Matrix> covariances(const Vector& theta) const;
  // The dispersion or the thresholds.
  std::vector<double> family(const Vector& theta) const;
  // Each coefficient is normal with mean zero and this precision.
  Vector coefficient_precision() const;

  // Fills in `chain_precision` from `precision`.
  void gather_chain(Theta& theta) const;

  // E log p(u | θ), less its 2π, given each factor's Σ E[u u'] over its levels.
  static double expected_log_density(const Theta& theta, const std::vector<Matrix>& second_moments);

 private:
  struct Roots {
    std::vector<Matrix> lower;  // Cholesky factors of the covariances
    double log_prior = 0;
  };

  Roots roots(const Vector& theta) const;
  void set_family(const Vector& raw, Theta& theta) const;

  const Layout& layout_;
  ResponseTraits traits_;
  std::vector<double> threshold_means_;
  Index covariance_size_ = 0;
  Index family_size_ = 0;
};

}  // namespace elbo
