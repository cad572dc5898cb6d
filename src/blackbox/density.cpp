#include "blackbox/density.h"

#include <cmath>
#include <utility>

namespace elbo {

void Density::mark_failures(Batch& values, BatchMatrix* gradient) {
  Eigen::Matrix<double, 1, kLanes> sums = Eigen::Matrix<double, 1, kLanes>::Zero();
  for (Index i = 0; gradient != nullptr && i < gradient->rows(); ++i) sums += gradient->row(i);
  for (Index lane = 0; lane < kLanes; ++lane) {
    if (std::isfinite(values[lane] + sums[lane])) continue;
    values[lane] = -kInfinity;
    if (gradient != nullptr) gradient->col(lane).setZero();
  }
}

Transported::Transported(const Density& inner, const Machine& map, Vector settings)
    : Density(inner.facts()), inner_(inner), map_(map), settings_(std::move(settings)) {
  facts_.cost += map.program().cost;
}

Batch Transported::evaluate(const BatchMatrix& u, const Request& request) const {
  Machine::Run run(map_, u.topRows(continuous()), settings_);
  BatchMatrix outputs = run.outputs();
  BatchMatrix x = u;
  x.topRows(continuous()) = outputs.topRows(continuous());
  Batch values = inner_.evaluate(x, request);
  for (Index lane = 0; lane < kLanes; ++lane) values[lane] += outputs(continuous(), lane);
  if (request.blankets != nullptr) request.blankets->rowwise() += outputs.row(continuous());
  if (request.gradient != nullptr) {
    outputs << *request.gradient, Eigen::Matrix<double, 1, kLanes>::Ones();
    run.differentiate_outputs(outputs);
    *request.gradient = run.input_gradient();
  }
  mark_failures(values, request.gradient);
  return values;
}

void for_batches(Workers& workers, Index batches, double batch_cost,
                 const std::function<void(Index, Index)>& visit) {
  const Index tasks = task_count(batches, batch_cost);
  workers.for_each(tasks, [&](Index task) {
    for (Index b = task * batches / tasks; b < (task + 1) * batches / tasks; ++b) {
      visit(b, task);
      workers.check_in();
    }
  });
}

Matrix map_draws(const Eigen::Ref<const Matrix>& draws, Index rows, double batch_cost,
                 Workers& workers, const std::function<BatchMatrix(const BatchMatrix&)>& change) {
  Matrix result(rows, draws.cols());
  for_batches(workers, padded(draws.cols()) / kLanes, batch_cost, [&](Index b, Index /*task*/) {
    const Index size = std::min(kLanes, draws.cols() - b * kLanes);
    result.middleCols(b * kLanes, size) = change(batch_of(draws, b)).leftCols(size);
  });
  return result;
}

Vector log_densities(const Density& density, const Matrix& draws, Workers& workers) {
  return map_draws(draws, 1, density.facts().cost / 2, workers,
                   [&](const BatchMatrix& x) -> BatchMatrix {
                     return as_array(density.evaluate(x, {})).transpose();
                   })
      .transpose();
}

}  // namespace elbo
