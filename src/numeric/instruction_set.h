// Which vector instructions the kernels use. The choice is made here, at run time.
#pragma once

#include <string>

// MinGW does not align the stack for AVX registers, so Windows takes the portable path.
#if defined(__x86_64__) && !defined(_WIN32) && !defined(ELBO_PORTABLE_ONLY)
#define ELBO_WIDE_TARGETS
#endif

namespace elbo {

enum class InstructionSet { kPortable, kAvx2, kAvx512 };

// The widest set that this CPU has, up to the one named: "portable", "avx2" or "avx512".
InstructionSet widest_instruction_set(const std::string& limit);

std::string name_of(InstructionSet set);

}  // namespace elbo
