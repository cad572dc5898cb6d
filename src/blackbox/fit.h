// Black-box inference from start to end: finds the modes, fits a q to each, corrects it, and weighs
// the modes by their evidence.
#pragma once

#include "blackbox/correction.h"
#include "blackbox/starts.h"

namespace elbo {

// The draws are in the density's coordinates as this leaves them.
Outcome fit_blackbox(Density& density, const Guess& guess, const Method& method, Workers& workers);

}  // namespace elbo
