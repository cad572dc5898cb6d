// Runs a program. Any number of threads may do so at once.
#pragma once

#include <mutex>
#include <vector>

#include "graph/program.h"
#include "numeric/eigen.h"

namespace elbo {

class Machine {
  struct alignas(64) Slot {
    Batch lanes;
  };

 public:
  // One forward pass, and at most one backward pass.
  class Run {
   public:
    Run(const Machine& machine, const Eigen::Ref<const BatchMatrix>& inputs,
        const Vector& settings);
    ~Run();
    Run(const Run&) = delete;
    Run& operator=(const Run&) = delete;

    BatchMatrix outputs() const { return at_outputs(memory_.values); }

    // `elements` gets each row of each term, if given.
    Batch sum_terms(Subsample subsample, BatchMatrix* elements);
    // The same, and differentiates that sum.
    Batch differentiate_terms(Subsample subsample, BatchMatrix* elements);
    // Differentiates the sum of the outputs times `weights`.
    void differentiate_outputs(const BatchMatrix& weights);

    BatchMatrix input_gradient() const;
    BatchMatrix output_gradient() const { return at_outputs(memory_.adjoints); }
    // Summed over the draws.
    void add_settings_gradient(Eigen::Ref<Vector> total) const;

   private:
    Eigen::Map<BatchMatrix> rows(double* data) const;
    BatchMatrix at_outputs(double* data) const;

    const Machine& machine_;
    std::vector<Slot> slots_;
    Memory memory_{};
  };

  Machine(Program program, const GraphKernels& kernels)
      : program_(std::move(program)), kernels_(kernels) {}

  const Program& program() const { return program_; }

 private:
  Program program_;
  const GraphKernels& kernels_;
  mutable std::mutex mutex_;
  mutable std::vector<std::vector<Slot>> spare_;
};

// Batch `b` of the columns of `draws`. Lanes beyond the last draw repeat it.
BatchMatrix batch_of(const Eigen::Ref<const Matrix>& draws, Index b);

}  // namespace elbo
