// What the default prior needs to know about the columns of the model matrix.
#pragma once

#include <vector>

#include "numeric/eigen.h"
#include "numeric/workers.h"
#include "regression/kernels/kernels.h"

namespace elbo {

// The triangle R of a QR decomposition of [1, columns - centre], with each row scaled by the root
// of its weight. Unlike their cross product, it keeps nearly collinear columns apart.
Matrix column_factor(const std::vector<const double*>& columns, const std::vector<double>& centre,
                     const double* weights, Index rows, const Kernels& kernels, Workers& workers);

}  // namespace elbo
