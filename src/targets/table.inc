// One target's table of kernels.
#include "regression/kernels/elimination.h"
#include "regression/kernels/likelihoods.h"
#include "regression/kernels/row_algebra.h"

namespace elbo::ELBO_TARGET {

const Kernels kKernels{absorb_rows,    whiten,      assemble,        eliminate,
                       effect_moments, row_moments, quadratic_forms, likelihood};

}  // namespace elbo::ELBO_TARGET
