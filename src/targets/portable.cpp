// The kernels for any CPU: SSE2 on x86-64, NEON on Arm.
#include "targets/baseline.h"
#include "targets/table.inc"

namespace elbo {

#ifdef ELBO_WIDE_TARGETS
#define ELBO_CHOOSE(table)                        \
  (set == InstructionSet::kAvx512 ? avx512::table \
   : set == InstructionSet::kAvx2 ? avx2::table   \
                                  : portable::table)
#else
#define ELBO_CHOOSE(table) portable::table
#endif

const Kernels& kernels_for([[maybe_unused]] InstructionSet set) { return ELBO_CHOOSE(kKernels); }

const GraphKernels& graph_kernels_for([[maybe_unused]] InstructionSet set) {
  return ELBO_CHOOSE(kGraphKernels);
}

MixtureKernel mixture_kernel_for([[maybe_unused]] InstructionSet set) {
  return ELBO_CHOOSE(kMixtureKernel);
}

}  // namespace elbo
