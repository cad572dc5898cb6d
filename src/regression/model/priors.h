// A regression's priors, and the graph that takes the unconstrained vector θ to what it stands for.
//
// For each group term in turn, θ holds its scales and then atanh of its canonical partial
// correlations. The family's parameters, or the log gaps between its thresholds, come last.
#pragma once

#include <string>
#include <vector>

#include "graph/functions.h"

namespace elbo {

// The sd of each coefficient's and threshold's normal prior, once R has standardised the data.
inline constexpr double kPriorScale = 2.5;

// A distribution of the model language, for the quantity unit × value^power + shift.
struct ScalarPrior {
  std::string name;
  std::vector<double> parameters;
  double log_mass;  // that truncation keeps
  double unit;
  double power;
  double shift;
  double lower;  // of the value
  double upper;
  double start;  // unconstrained
};

struct TermPrior {
  Index width;
  std::vector<ScalarPrior> scales;  // one for each column, or one that independent columns share
  double lkj_shape;

  bool is_shared() const { return count(scales) < width; }
  Index size() const { return is_shared() ? 1 : width * (width + 1) / 2; }
};

// For a coefficient whose prior is not the normal one that the Gaussian algebra assumes.
struct CoefficientPrior {
  Index coefficient;
  ScalarPrior prior;
};

struct Priors {
  std::vector<std::vector<TermPrior>> factors;
  std::vector<ScalarPrior> family;
  std::vector<double> threshold_means;
  std::vector<CoefficientPrior> coefficients;

  Index covariance_size() const;
  Index family_size() const;
};

struct TracedTheta {
  std::vector<Expr> roots;  // of each term's covariance, or its shared scale
  Expr family;
  Expr log_covariance_prior;  // both are densities of θ
  Expr log_family_prior;
};

TracedTheta trace_theta(const Expr& theta, const Priors& priors);

// The log of the coefficients' own priors over the normal ones.
Expr trace_coefficient_ratio(const Expr& coefficients, const Priors& priors);

}  // namespace elbo
