// What every step of a fit works with.
#pragma once

#include "numeric/workers.h"
#include "regression/model/hyperparameters.h"
#include "regression/rows/row_source.h"

namespace elbo {

struct Settings {
  bool mean_field;
  Divergence divergence;
  bool correct;  // whether to correct the Gaussian q by quadrature and importance weights
  Index max_iterations;
  double tolerance;  // in nats
  Vector start;      // for θ
  Matrix curvature;  // a guess at that of log q(θ), or empty
};

struct Problem {
  const Layout& layout;
  const Hyperparameters& hyper;
  RowSource& source;
  const Kernels& kernels;
  Workers& workers;
};

}  // namespace elbo
