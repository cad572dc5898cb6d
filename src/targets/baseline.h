// Every header that kernels share with the rest of the program. A wide target includes this before
// it switches instructions on, so that their inline functions stay runnable on any CPU.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <memory>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <vector>

#include "distributions/incomplete.h"
#include "graph/program.h"
#include "mixture/pass.h"
#include "numeric/dense.h"
#include "regression/kernels/kernels.h"

#define ELBO_PRAGMA(text) _Pragma(#text)

#ifdef __clang__
#define ELBO_BEGIN_TARGET(features) \
  ELBO_PRAGMA(clang attribute push(__attribute__((target(features))), apply_to = function))
#define ELBO_END_TARGET ELBO_PRAGMA(clang attribute pop)
#else
#define ELBO_BEGIN_TARGET(features) ELBO_PRAGMA(GCC push_options) ELBO_PRAGMA(GCC target(features))
#define ELBO_END_TARGET ELBO_PRAGMA(GCC pop_options)
#endif

namespace elbo {

namespace portable {
extern const Kernels kKernels;
extern const GraphKernels kGraphKernels;
extern const MixtureKernel kMixtureKernel;
}  // namespace portable
namespace avx2 {
extern const Kernels kKernels;
extern const GraphKernels kGraphKernels;
extern const MixtureKernel kMixtureKernel;
}  // namespace avx2
namespace avx512 {
extern const Kernels kKernels;
extern const GraphKernels kGraphKernels;
extern const MixtureKernel kMixtureKernel;
}  // namespace avx512

}  // namespace elbo
