// The structured approximation q(θ) q(β, u | θ).
#pragma once

#include "regression/fit/problem.h"
#include "regression/posterior/posterior.h"

namespace elbo {

Posterior fit_structured(const Problem& problem, const Settings& settings);

}  // namespace elbo
