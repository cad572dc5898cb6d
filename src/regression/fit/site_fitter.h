// Finds the best Gaussian q(β, u | θ), and how well each θ explains the data under it.
#pragma once

#include <vector>

#include "optimize/mode.h"
#include "regression/fit/gaussian.h"

namespace elbo {

struct Conditional {
  GlobalGaussian global;
  double bound;     // the ELBO of log p(y, θ)
  double evidence;  // the estimate of log p(y, θ): expectation propagation's, or else the bound
  std::vector<Matrix> second_moments;  // of each factor's effects
  bool converged = true;
};

// Sets the first sites, and returns the θ used. It has unit dispersion if the sites scale with
// that.
Theta start_sites(const Problem& problem, const Vector& point);

// The n of a quadratic likelihood, whose normaliser is c - n log d.
double counted_rows(const RowSource& source);

class SiteFitter {
 public:
  SiteFitter(const Problem& problem, const Settings& settings);

  // Whether the sites are the likelihood itself, so that they need no fitting.
  bool exact() const { return problem_.hyper.traits().quadratic; }

  // Climbs the bound from the first sites until it is safe to call `fit()`, and returns its trace.
  std::vector<double> warm_up(const Vector& point);
  // Brings the sites to their fixed point at this θ. If they are exact, threads may call it at
  // once, and it leaves out the second moments.
  Conditional fit(const Vector& point);

  // The evidence, its gradient and the globals' mean.
  Slope slope(const Vector& point);
  // The bound that the last `slope()` found.
  double last_bound() const { return last_bound_; }
  Index sweeps() const { return sweeps_; }
  // The diagonal curvature of the evidence with the sites held still, just after `slope(point)`.
  Vector rough_curvature(const Vector& point) const;

 private:
  // log p(y | η) - log sites for exact sites, which is the same for any η.
  double exact_remainder(const Theta& theta) const;
  Conditional iterate(const Theta& theta, Divergence divergence, double tolerance,
                      std::vector<double>* trace);
  std::vector<Matrix> marginalise(const Theta& theta, const GlobalGaussian& global);
  double family_term(const Theta& theta, double site_scale) const;

  const Problem& problem_;
  const Settings& settings_;
  double unit_normaliser_ = 0;  // these two are for exact sites at unit dispersion
  double exact_kernel_ = 0;
  double counted_rows_ = 0;
  double last_bound_ = 0;
  double step_ = 1;
  Index sweeps_ = 0;
};

}  // namespace elbo
