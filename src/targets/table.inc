// One target's tables of kernels.
#include "graph/kernels/interpreter.h"
#include "mixture/kernel.h"
#include "regression/kernels/coupling.h"
#include "regression/kernels/elimination.h"
#include "regression/kernels/likelihoods.h"
#include "regression/kernels/row_algebra.h"

namespace elbo::ELBO_TARGET {

const Kernels kKernels{absorb_rows,    whiten,      assemble,        eliminate, couple,
                       effect_moments, row_moments, quadratic_forms, likelihood};

const GraphKernels kGraphKernels{run_forward, sum_terms, run_backward, fold, add_batch_product};

const MixtureKernel kMixtureKernel = mixture_pass;

}  // namespace elbo::ELBO_TARGET
