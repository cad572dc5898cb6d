// Runs a program on a batch of draws, forwards for values and backwards for adjoints.
#pragma once

#include <algorithm>
#include <vector>

#include "graph/kernels/elementwise.h"
#include "graph/kernels/matrices.h"
#include "numeric/lane_algebra.h"

namespace elbo::ELBO_TARGET {

// Rows first, first + step, ..., at most `kTileRows` of them.
struct Rows {
  Index first;
  Index step;
  Index size;

  ELBO_INLINE Index operator[](Index k) const { return first + k * step; }
};

struct alignas(64) Tile {
  double data[kTileRows * kLanes];
};

struct View {
  double* data;
  Index step;

  ELBO_INLINE Lanes operator[](Index k) const { return Lanes::load(data + k * step); }
};

// For a run or a tile.
ELBO_INLINE View locate(const Operand& operand, const Rows& rows, double* slots) {
  if (operand.kind == Operand::Kind::kTile) return {slots + operand.first * kLanes, kLanes};
  return {slots + (operand.first + rows.first * operand.step) * kLanes,
          rows.step * operand.step * kLanes};
}

// Views and rows are passed by value throughout. A store of lanes may alias anything in memory, so
// whatever a loop reads through a reference it would read again in every turn.
ELBO_INLINE View read(const Operand& operand, Rows rows, double* slots, Tile& spare) {
  if (operand.kind == Operand::Kind::kConstant) {
    const double* constants = operand.constants->data();
    if (operand.step == 0) rows = {0, 0, 1};
    for (Index k = 0; k < rows.size; ++k) Lanes(constants[rows[k]]).store(spare.data + k * kLanes);
    return {spare.data, operand.step * kLanes};
  }
  if (operand.kind != Operand::Kind::kGather) return locate(operand, rows, slots);
  const int* places = operand.slots.data();
  for (Index k = 0; k < rows.size; ++k) {
    Lanes::load(slots + places[rows[k]] * kLanes).store(spare.data + k * kLanes);
  }
  return {spare.data, kLanes};
}

// Adds changes[k] to the adjoint of each row.
template <class Changes>
ELBO_INLINE void accumulate(const Operand& operand, Rows rows, Changes changes, double* adjoints) {
  if (operand.kind == Operand::Kind::kGather) {
    const int* places = operand.slots.data();
    for (Index k = 0; k < rows.size; ++k) add_to(adjoints + places[rows[k]] * kLanes, changes[k]);
    return;
  }
  const View to = locate(operand, rows, adjoints);
  if (to.step != 0) {
    for (Index k = 0; k < rows.size; ++k) add_to(to.data + k * to.step, changes[k]);
    return;
  }
  Lanes total = 0.0;
  for (Index k = 0; k < rows.size; ++k) total += changes[k];
  add_to(to.data, total);
}

template <class Operation>
struct Elements {
  View operands[Operation::kOperands];
  View result;

  ELBO_INLINE void load(Index k, Lanes* x) const {
    ELBO_UNROLL for (Index j = 0; j < Operation::kOperands; ++j) x[j] = operands[j][k];
  }
};

// The result's adjoints times their slopes in operand J.
template <class Operation, int J>
struct Changes {
  Elements<Operation> elements;
  View adjoints;

  ELBO_INLINE Lanes operator[](Index k) const {
    Lanes x[Operation::kOperands];
    elements.load(k, x);
    return adjoints[k] * Operation::template slope<J>(x, elements.result[k]);
  }
};

template <class Operation, int J = 0>
ELBO_INLINE void pass_back(const Step& step, Rows rows, Elements<Operation> elements,
                           double* adjoints) {
  if (step.operands[J].kind != Operand::Kind::kConstant) {
    const Changes<Operation, J> changes{elements, locate(step.result, rows, adjoints)};
    accumulate(step.operands[J], rows, changes, adjoints);
  }
  if constexpr (J + 1 < Operation::kOperands)
    pass_back<Operation, J + 1>(step, rows, elements, adjoints);
}

template <class Operation>
void run_elementwise(const Step& step, Rows rows, Memory memory, bool backward) {
  Tile spares[Operation::kOperands];
  Elements<Operation> elements;
  elements.result = locate(step.result, rows, memory.values);
  ELBO_UNROLL for (Index j = 0; j < Operation::kOperands; ++j) {
    elements.operands[j] = backward && ops::kIsLinear<Operation>
                               ? elements.result
                               : read(step.operands[j], rows, memory.values, spares[j]);
  }
  if (backward) return pass_back(step, rows, elements, memory.adjoints);
  for (Index k = 0; k < rows.size; ++k) {
    Lanes x[Operation::kOperands];
    elements.load(k, x);
    Operation::value(x).store(elements.result.data + k * elements.result.step);
  }
}

inline void add_batch_product(double* c, const double* a, Index row_step, Index column_step,
                              const double* b, Index rows, Index inner) {
  add_product(c, {a, row_step, column_step}, b, rows, inner, kLanes);
}

inline void run_linear(const Step& step, const Rows& rows, Memory memory, bool backward) {
  const Dimensions& size = step.dimensions;
  const double* matrix = step.operands[0].constants->data() + rows.first;
  double* slots = backward ? memory.adjoints : memory.values;
  for (Index j = 0; j < size.columns; ++j) {
    double* right = slots + (step.operands[1].first + j * size.inner) * kLanes;
    double* result = locate(step.result, rows, slots).data + j * size.rows * kLanes;
    if (backward) {
      add_batch_product(right, matrix, size.rows, rows.step, result, size.inner, rows.size);
    } else {
      std::fill_n(result, rows.size * kLanes, 0.0);
      add_batch_product(result, matrix, rows.step, size.rows, right, rows.size, size.inner);
    }
  }
}

inline void run_rows(const Step& step, const Rows& rows, Memory memory, bool backward) {
  switch (step.op) {
#define ELBO_CASE(Name, cost) \
  case Op::k##Name:           \
    return run_elementwise<ops::Name>(step, rows, memory, backward);
    ELBO_ELEMENTWISE(ELBO_CASE)
#undef ELBO_CASE
    default:
      return run_linear(step, rows, memory, backward);
  }
}

inline void run_whole(const Step& step, Memory memory, bool backward) {
  if (step.op > Op::kLinear) {
    return backward ? matrix_backward(step, memory) : matrix_forward(step, memory);
  }
  for (Index first = 0; first < step.dimensions.rows; first += kTileRows) {
    run_rows(step, {first, 1, std::min(kTileRows, step.dimensions.rows - first)}, memory, backward);
  }
}

inline void run_forward(const Program& program, Memory memory) {
  for (const Step& step : program.steps) run_whole(step, memory, false);
}

inline void run_backward(const Program& program, Memory memory) {
  for (Index s = count(program.steps) - 1; s >= 0; --s) run_whole(program.steps[s], memory, true);
}

inline void differentiate_tile(const Block& block, const Rows& rows, Memory memory) {
  std::fill_n(memory.adjoints + block.first_slot * kLanes, block.slots * kLanes, 0.0);
  Batch weight = Lanes(static_cast<double>(rows.step)).batch();
  accumulate(block.term, rows, View{weight.data(), 0}, memory.adjoints);
  for (Index s = count(block.steps) - 1; s >= 0; --s) run_rows(block.steps[s], rows, memory, true);
}

inline Batch sum_terms(const Program& program, Memory memory, Subsample subsample,
                       bool differentiate, double* elements) {
  Lanes total = 0.0;
  Tile spare;
  for (const Block& block : program.blocks) {
    const bool thinned = block.observed && subsample.rows > 0;
    const Index stride = thinned ? std::max<Index>(1, block.rows / subsample.rows) : 1;
    const auto weight = static_cast<double>(stride);
    for (auto first = static_cast<Index>(subsample.phase * weight); first < block.rows;
         first += stride * kTileRows) {
      const Rows rows{first, stride, std::min(kTileRows, (block.rows - first - 1) / stride + 1)};
      for (const Step& step : block.steps) run_rows(step, rows, memory, false);
      const View term = read(block.term, rows, memory.values, spare);
      Lanes part = 0.0;
      for (Index k = 0; k < rows.size; ++k) part += term[k];
      total += weight * part;
      for (Index k = 0; elements != nullptr && k < rows.size; ++k) {
        (weight * term[k]).store(elements + rows[k] * kLanes);
      }
      if (differentiate && block.term.kind != Operand::Kind::kConstant) {
        differentiate_tile(block, rows, memory);
      }
    }
    if (elements != nullptr) elements += block.rows * kLanes;
  }
  return total.batch();
}

// Here the lanes hold consecutive elements, which take the place of draws.
inline std::vector<double> fold(Op op, const std::vector<Constants>& operands, Index size) {
  Step step{op, {}, {}, std::vector<Operand>(operands.size())};
  Tile slots[4];
  for (Index j = 0; j < count(operands); ++j) step.operands[j].first = (j + 1) * kTileRows;
  std::vector<double> result(size);
  for (Index first = 0; first < size; first += kTileRows * kLanes) {
    const Index length = std::min(kTileRows * kLanes, size - first);
    for (Index j = 0; j < count(operands); ++j) {
      const std::vector<double>& values = *operands[j];
      std::fill_n(slots[j + 1].data, padded(length), values[0]);
      if (count(values) > 1) std::copy_n(&values[first], length, slots[j + 1].data);
    }
    run_rows(step, {0, 1, padded(length) / kLanes}, {reinterpret_cast<double*>(slots), nullptr},
             false);
    std::copy_n(slots[0].data, length, &result[first]);
  }
  return result;
}

}  // namespace elbo::ELBO_TARGET
