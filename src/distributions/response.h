// What every response distribution provides. With η the linear predictor, a row's log likelihood is
//
//   log_kernel(row, η) + log_normaliser(row),   where row = row(y, weight).
//
// `row()` does the work that does not depend on η. A distribution is built from its own parameters,
// and `kTraits` says which those are.
//
// The formula itself is a template beside the class, which the model language shares: there, `T` is
// an expression of the graph in place of lanes.
#pragma once

#include "numeric/batch.h"

namespace elbo {

struct ResponseTraits {
  enum class Parameters {
    kNone,
    kDispersion,  // one positive number d: sigma, or 1 / sqrt(shape)
    kThresholds,  // the rising thresholds of an ordinal response
  };

  Parameters parameters = Parameters::kNone;
  bool proportional = false;  // log_kernel is proportional to 1 / d²
  bool quadratic = false;     // log_kernel is quadratic in η, and log_normaliser is c - log d
};

}  // namespace elbo
