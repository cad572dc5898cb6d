// How the arguments and results of a row store become bytes.
#pragma once

#include <cereal/archives/binary.hpp>
#include <cereal/types/array.hpp>
#include <cereal/types/vector.hpp>

#include "regression/rows/row_source.h"

namespace cereal {

template <class Archive, int Rows, int Columns, int Options>
void serialize(Archive& archive, Eigen::Matrix<double, Rows, Columns, Options>& matrix) {
  Eigen::Index rows = matrix.rows();
  Eigen::Index columns = matrix.cols();
  archive(rows, columns);
  matrix.resize(rows, columns);
  archive(binary_data(matrix.data(), matrix.size() * sizeof(double)));
}

}  // namespace cereal

namespace elbo {

#define ELBO_WIRE(Type, ...)                  \
  template <class Archive>                    \
  void serialize(Archive& archive, Type& x) { \
    archive(__VA_ARGS__);                     \
  }

ELBO_WIRE(Theta, x.precision, x.chain_precision, x.family, x.site_scale)
ELBO_WIRE(SiteTarget, x.parameters, x.weights, x.site_scale)
ELBO_WIRE(WeightedBatch, x.theta, x.globals, x.weights)
ELBO_WIRE(GlobalRows, x.crossed, x.tail)
ELBO_WIRE(Eliminated, x.rows, x.log_normaliser)
ELBO_WIRE(LocalSummary, x.second_moments, x.log_root_precision)
ELBO_WIRE(Score, x.bound, x.evidence)
ELBO_WIRE(QuadratureEffort, x.evaluations, x.unresolved)
ELBO_WIRE(WidestRow, x.variance, x.x)

#undef ELBO_WIRE

template <class Archive>
void serialize(Archive& archive, LocalEffects& effects) {
  archive(effects.decoupled);
  for_each_array(effects, [&](const char*, auto& array) { archive(array); });
}

}  // namespace elbo
