// What black-box inference needs of a posterior: its unnormalised log density on a batch of draws.
// A draw holds unconstrained continuous variables, and then discrete ones that count from zero.
#pragma once

#include <algorithm>
#include <functional>
#include <vector>

#include "graph/machine.h"
#include "numeric/workers.h"

namespace elbo {

struct Request {
  BatchMatrix* gradient = nullptr;  // of the continuous variables
  // For each variable, the log density less some parts that do not depend on it.
  BatchMatrix* blankets = nullptr;
  Subsample subsample{};
};

class Density {
 public:
  struct Facts {
    Index continuous;
    std::vector<Index> categories;  // of each discrete variable
    // The discrete variables, in sets whose members are independent given all the others.
    std::vector<std::vector<Index>> independent_sets;
    double cost;  // rough nanoseconds for a batch and its gradient
    bool differentiable;
    const GraphKernels* kernels;
  };

  explicit Density(Facts facts) : facts_(std::move(facts)) {}
  virtual ~Density() = default;

  // A draw that fails gets minus infinity, and a gradient of zero.
  virtual Batch evaluate(const BatchMatrix& x, const Request& request) const = 0;

  // Changes coordinates to make the density more nearly normal around `point`, which is rewritten
  // in the new ones. Returns whether they changed much.
  virtual bool retune(Vector& /*point*/) { return false; }

  const Facts& facts() const { return facts_; }
  Index continuous() const { return facts_.continuous; }
  Index discrete() const { return count(facts_.categories); }
  Index size() const { return continuous() + discrete(); }

 protected:
  // Keeps the promise of `evaluate` about failures.
  static void mark_failures(Batch& values, BatchMatrix* gradient);

  Facts facts_;
};

// The density of u, where x = map(u) has the density `inner`. The map's outputs are the continuous
// variables and then the log of its Jacobian determinant.
class Transported final : public Density {
 public:
  Transported(const Density& inner, const Machine& map, Vector settings);
  Batch evaluate(const BatchMatrix& u, const Request& request) const override;

 private:
  const Density& inner_;
  const Machine& map_;
  Vector settings_;
};

// How many tasks `batches` batches make. It never depends on the threads, so neither do sums by
// task.
inline Index task_count(Index batches, double batch_cost) {
  const double worthwhile = static_cast<double>(batches) * batch_cost / 6e4;
  return worthwhile < 2 ? 1
                        : std::min(batches, 2 * static_cast<Index>(std::min(worthwhile / 2, 8.0)));
}

// Calls visit(batch, task) for each batch, in order within each task.
void for_batches(Workers& workers, Index batches, double batch_cost,
                 const std::function<void(Index, Index)>& visit);

// `change` applied to each batch of the columns of `draws`, whose results have `rows` rows.
Matrix map_draws(const Eigen::Ref<const Matrix>& draws, Index rows, double batch_cost,
                 Workers& workers, const std::function<BatchMatrix(const BatchMatrix&)>& change);

Vector log_densities(const Density& density, const Matrix& draws, Workers& workers);

}  // namespace elbo
