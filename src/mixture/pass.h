// One pass over rows of a mixture. Every component is an exponential family, so a row's log weight
// for it is linear in the row's *features*: its own columns, and then products of pairs of them.
#pragma once

#include <utility>
#include <vector>

#include "numeric/batch.h"
#include "numeric/instruction_set.h"

namespace elbo {

struct MixturePass {
  const double* columns;  // by column, with `stride` between them
  const double* weights;
  Index stride;
  Index rows;
  Index own;  // columns
  const std::vector<std::pair<Index, Index>>& pairs;
  const double* coefficients;  // components × features, by row
  Index components;
};

// Adds each component's share of the weighted features to `sums`, which has the coefficients'
// shape. Returns the weighted sum of the rows' log normalisers.
using MixtureKernel = double (*)(const MixturePass& pass, double* sums);

MixtureKernel mixture_kernel_for(InstructionSet set);

}  // namespace elbo
