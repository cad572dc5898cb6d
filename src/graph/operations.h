// The operations that a graph is made of. Everything else, densities included, is composed of
// these.
#pragma once

#include "numeric/batch.h"

// Each elementwise operation, with its rough cost in nanoseconds for a batch and its gradient.
// kernels/elementwise.h defines a type of each name.
#define ELBO_ELEMENTWISE(X) \
  X(Copy, 1)                \
  X(Add, 2)                 \
  X(Subtract, 2)            \
  X(Multiply, 2)            \
  X(Square, 1)              \
  X(Divide, 4)              \
  X(Power, 25)              \
  X(Exp, 4)                 \
  X(Log, 7)                 \
  X(Log1p, 10)              \
  X(Log1mExp, 20)           \
  X(Softplus, 12)           \
  X(LogAddExp, 16)          \
  X(Sqrt, 14)               \
  X(Logistic, 6)            \
  X(NormalCdf, 30)          \
  X(LogNormalCdf, 35)       \
  X(Lgamma, 35)             \
  X(Select, 2)              \
  X(GammaBelow, 3000)       \
  X(GammaAbove, 3000)       \
  X(BetaBelow, 10000)

namespace elbo {

enum class Op {
#define ELBO_NAME(Name, cost) k##Name,
  ELBO_ELEMENTWISE(ELBO_NAME)
#undef ELBO_NAME
  // Matrices are stored by column. Each result is rows × columns.
  kLinear,        // a constant rows × inner matrix times a variable one
  kProduct,       // the same for two variable matrices
  kLowerProduct,  // the same, reading only the first one's entries below the diagonal
  kCumulativeSum,
  kCholesky,    // the lower factor, from the lower triangle
  kSolveLower,  // L⁻¹ B
  kSolve,       // A⁻¹ B
  kGiven,       // an input or a setting
};

constexpr bool is_elementwise(Op op) { return op < Op::kLinear; }

struct Dimensions {
  Index rows = 0;
  Index inner = 0;
  Index columns = 1;
};

}  // namespace elbo
