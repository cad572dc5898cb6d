// The Eigen types that the core uses.
#pragma once

#include <Eigen/Core>
#include <vector>

#include "numeric/batch.h"

namespace elbo {

using Vector = Eigen::VectorXd;
using Matrix = Eigen::MatrixXd;
using RowMatrix = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

// A batch of draws: one row for each variable, one column for each lane.
using BatchMatrix = Eigen::Matrix<double, Eigen::Dynamic, kLanes, Eigen::RowMajor>;

inline Eigen::Map<const Vector> as_vector(const std::vector<double>& values) {
  return {values.data(), count(values)};
}

inline Eigen::Map<const Eigen::Array<double, kLanes, 1>> as_array(const Batch& batch) {
  return Eigen::Map<const Eigen::Array<double, kLanes, 1>>(batch.data());
}

}  // namespace elbo
