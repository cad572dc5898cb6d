// Checks a q against the posterior around one mode, and corrects it by the cheapest means that
// passes.
#pragma once

#include "blackbox/variational.h"
#include "importance/report.h"

namespace elbo {

struct Outcome {
  Matrix draws;
  Vector weights;
  Report report;
};

// Tries importance weights, and then Hamiltonian moves. If neither passes and the method names no
// family, it tries both again from a flow. `others` are further points for chains to start from.
Outcome correct(const Density& density, const Variational& q, const Matrix& others,
                const Method& method, Workers& workers);

// Equally weighted draws of q itself.
Outcome uncorrected(const Density& density, const Variational& q, Workers& workers);

}  // namespace elbo
