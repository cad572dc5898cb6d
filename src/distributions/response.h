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

namespace elbo {

struct ResponseTraits {
  // Where these speak of d, it is the first parameter: sigma, or 1 / sqrt(shape).
  bool parameters = false;    // whether it has any
  bool proportional = false;  // log_kernel is proportional to 1 / d²
  bool quadratic = false;     // log_kernel is quadratic in η, and log_normaliser is c - n log d
  bool scaled = false;        // log_kernel bends on a scale of d in η, where others do on one of 1
};

}  // namespace elbo
