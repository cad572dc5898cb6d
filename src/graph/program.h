// A graph in the form that runs. Each *slot* holds one number for each draw of a batch.
//
// The steps that serve only one term, row by row, form a *block*. A block runs forwards and
// backwards on a few rows at a time, so its intermediate values never leave the cache and its rows
// can be subsampled.
#pragma once

#include <memory>
#include <vector>

#include "graph/operations.h"
#include "numeric/instruction_set.h"

namespace elbo {

using Constants = std::shared_ptr<const std::vector<double>>;

inline constexpr Index kTileRows = 32;

// Where row i of an array is.
struct Operand {
  enum class Kind {
    kConstant,  // constants[i × step]
    kRun,       // slot first + i × step
    kGather,    // slots[i]
    kTile,      // slot first + the row's place in the current tile
  };

  Kind kind = Kind::kRun;
  Index first = 0;
  Index step = 1;
  Constants constants;
  std::vector<int> slots;
};

struct Step {
  Op op;
  Dimensions dimensions;
  Operand result;
  std::vector<Operand> operands;
};

struct Block {
  Index rows;
  bool observed;
  std::vector<Step> steps;
  Operand term;
  Index first_slot;  // of the tile slots that the steps write
  Index slots;
};

struct Program {
  Index inputs = 0;    // the first slots, which differ between draws
  Index settings = 0;  // the next ones, which do not
  Index slots = 0;
  Index tile_slots = 0;  // these follow the others
  std::vector<Step> steps;
  std::vector<Block> blocks;
  std::vector<int> outputs;
  double cost = 0;  // rough nanoseconds for a batch and its gradient
};

// Rows offset, offset + stride, ... of each observed block, with a stride that leaves about `rows`.
// The offset is `phase` times the stride, so a uniform phase gives an unbiased sum.
struct Subsample {
  Index rows = 0;  // zero for all
  double phase = 0;
};

// slots × lanes
struct Memory {
  double* values;
  double* adjoints;
};

struct GraphKernels {
  void (*forward)(const Program& program, Memory memory);
  // With `differentiate`, adds to the adjoints. `elements` gets each row of each term, if given.
  Batch (*sum_terms)(const Program& program, Memory memory, Subsample subsample, bool differentiate,
                     double* elements);
  void (*backward)(const Program& program, Memory memory);
  // An elementwise operation on constants.
  std::vector<double> (*fold)(Op op, const std::vector<Constants>& operands, Index size);
  // c += a b for batches c and b, and a rows × inner matrix with the given steps.
  void (*add_product)(double* c, const double* a, Index row_step, Index column_step,
                      const double* b, Index rows, Index inner);
};

const GraphKernels& graph_kernels_for(InstructionSet set);

}  // namespace elbo
