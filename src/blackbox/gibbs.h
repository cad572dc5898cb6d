#pragma once

#include "blackbox/density.h"
#include "numeric/random.h"

namespace elbo {

// The k at which the running sum of exp(log_weights) passes `share` of the whole.
Index pick_category(const Eigen::Ref<const Vector>& log_weights, double share);

// Draws each discrete variable of `x` from its distribution given all the others.
void gibbs_sweep(const Density& density, BatchMatrix& x, RandomStream& random);

// How many batches a sweep evaluates.
double gibbs_evaluations(const Density& density);

}  // namespace elbo
