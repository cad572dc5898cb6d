// Coordinate ascent for q(β) Π q(u_group) q(scales and correlations) q(family parameters).
#pragma once

#include "regression/fit/problem.h"
#include "regression/posterior/posterior.h"

namespace elbo {

Posterior fit_mean_field(const Problem& problem, const Settings& settings);

}  // namespace elbo
