#include "graph/machine.h"

#include <algorithm>
#include <utility>

namespace elbo {

Machine::Run::Run(const Machine& machine, const Eigen::Ref<const BatchMatrix>& inputs,
                  const Vector& settings)
    : machine_(machine) {
  {
    const std::lock_guard lock(machine.mutex_);
    if (!machine.spare_.empty()) {
      slots_ = std::move(machine.spare_.back());
      machine.spare_.pop_back();
    }
  }
  const Program& program = machine.program_;
  const Index size = program.slots + program.tile_slots + 1;
  slots_.resize(2 * size);
  auto* data = reinterpret_cast<double*>(slots_.data());
  memory_ = {data, data + size * kLanes};
  rows(data).topRows(program.inputs) = inputs;
  for (Index i = 0; i < program.settings; ++i) slots_[program.inputs + i].lanes.fill(settings[i]);
  machine.kernels_.forward(program, memory_);
}

Machine::Run::~Run() {
  const std::lock_guard lock(machine_.mutex_);
  machine_.spare_.push_back(std::move(slots_));
}

Eigen::Map<BatchMatrix> Machine::Run::rows(double* data) const {
  return {data, machine_.program_.slots, kLanes};
}

BatchMatrix Machine::Run::at_outputs(double* data) const {
  const std::vector<int>& outputs = machine_.program_.outputs;
  BatchMatrix result(count(outputs), kLanes);
  for (Index i = 0; i < result.rows(); ++i) result.row(i) = rows(data).row(outputs[i]);
  return result;
}

Batch Machine::Run::sum_terms(Subsample subsample, BatchMatrix* elements) {
  return machine_.kernels_.sum_terms(machine_.program_, memory_, subsample, false,
                                     elements == nullptr ? nullptr : elements->data());
}

Batch Machine::Run::differentiate_terms(Subsample subsample, BatchMatrix* elements) {
  rows(memory_.adjoints).setZero();
  const Batch total = machine_.kernels_.sum_terms(machine_.program_, memory_, subsample, true,
                                                  elements == nullptr ? nullptr : elements->data());
  machine_.kernels_.backward(machine_.program_, memory_);
  return total;
}

void Machine::Run::differentiate_outputs(const BatchMatrix& weights) {
  Eigen::Map<BatchMatrix> adjoints = rows(memory_.adjoints);
  adjoints.setZero();
  for (Index i = 0; i < weights.rows(); ++i) {
    adjoints.row(machine_.program_.outputs[i]) += weights.row(i);
  }
  machine_.kernels_.backward(machine_.program_, memory_);
}

BatchMatrix Machine::Run::input_gradient() const {
  return rows(memory_.adjoints).topRows(machine_.program_.inputs);
}

void Machine::Run::add_settings_gradient(Eigen::Ref<Vector> total) const {
  const Program& program = machine_.program_;
  total += rows(memory_.adjoints).middleRows(program.inputs, program.settings).rowwise().sum();
}

BatchMatrix batch_of(const Eigen::Ref<const Matrix>& draws, Index b) {
  BatchMatrix batch(draws.rows(), kLanes);
  for (Index lane = 0; lane < kLanes; ++lane) {
    batch.col(lane) = draws.col(std::min(b * kLanes + lane, draws.cols() - 1));
  }
  return batch;
}

}  // namespace elbo
