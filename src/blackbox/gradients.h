// Estimates of a variational objective and of its gradient in φ. Write w = p / q.
#pragma once

#include "blackbox/family.h"
#include "numeric/random.h"
#include "optimize/stochastic.h"

namespace elbo {

struct Estimator {
  double alpha = 1;  // Rényi's
  bool score =
      false;  // for the continuous variables. Discrete ones always take the score function.

  // Reparameterisation. Leaving out the score of q, whose mean is zero, leaves a gradient with no
  // noise where q = p (Roeder, Wu and Duvenaud, 2017). It is then not the estimated value's own
  // gradient.
  bool path_only = true;
  bool mirrored = true;  // antithetic pairs of noise
  // The score function (Ranganath, Gerrish and Blei, 2014).
  bool blankets = true;  // Rao-Blackwellisation, for factors of q that stand alone
  bool baseline = true;  // a control variate: the score times the other draws' mean
};

// Fresh noise for one step. Only independent draws leave a baseline unbiased.
Matrix step_noise(const Density& density, const Estimator& estimator, RandomStream& random);

// Rényi's bound, log E_q[w^(1 - α)] / (1 - α), which at α = 1 is the ELBO, E_q log w.
Estimate estimate_bound(const Density& density, const Family& family, const Vector& phi,
                        const Matrix& noise, const Estimator& estimator, Workers& workers);

struct WeightedDraws {
  Matrix draws;
  Vector log_densities;
  Vector weights;
};

// From draws of p: log E_p[w^-α] / α, which at α = 0 is -KL(p‖q) plus a constant. It has the same
// maximum as Rényi's bound, and unlike that one sees the mass that q misses.
Estimate estimate_cover(const WeightedDraws& sample, const Family& family, const Vector& phi,
                        double alpha, Workers& workers);

}  // namespace elbo
