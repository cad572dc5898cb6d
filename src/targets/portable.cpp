// The kernels for any CPU: SSE2 on x86-64, NEON on Arm.
#include "targets/baseline.h"
#include "targets/table.inc"

namespace elbo {

const Kernels& kernels_for([[maybe_unused]] InstructionSet set) {
#ifdef ELBO_WIDE_TARGETS
  if (set == InstructionSet::kAvx512) return avx512::kKernels;
  if (set == InstructionSet::kAvx2) return avx2::kKernels;
#endif
  return portable::kKernels;
}

}  // namespace elbo
