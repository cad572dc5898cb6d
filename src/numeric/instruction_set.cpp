#include "numeric/instruction_set.h"

namespace elbo {

InstructionSet widest_instruction_set([[maybe_unused]] const std::string& limit) {
#ifdef ELBO_WIDE_TARGETS
  if (limit == "avx512" && __builtin_cpu_supports("avx512f") &&
      __builtin_cpu_supports("avx512dq")) {
    return InstructionSet::kAvx512;
  }
  if (limit != "portable" && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
    return InstructionSet::kAvx2;
  }
#endif
  return InstructionSet::kPortable;
}

std::string name_of(InstructionSet set) {
  if (set == InstructionSet::kAvx512) return "avx512";
  return set == InstructionSet::kAvx2 ? "avx2" : "portable";
}

}  // namespace elbo
