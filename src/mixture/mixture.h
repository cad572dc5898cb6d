// Coordinate ascent for mixtures, over starts, numbers of components and kinds of covariance.
#pragma once

#include <cstdint>

#include "importance/report.h"
#include "mixture/components.h"
#include "mixture/pass.h"
#include "numeric/workers.h"

namespace elbo {

// Rows are grouped by which numbers they lack, and within a group are in order of a uniform key. So
// the rows with keys in any range are a random sample.
struct MixtureRows {
  struct Pattern {
    Index first;
    Index end;
    std::vector<Index> missing;  // places among a row's own columns
  };

  // `numbers` has NaN where it is missing, and `others` holds the remaining own columns.
  MixtureRows(const Eigen::Ref<const Matrix>& numbers, const Eigen::Ref<const Matrix>& others,
              const Vector& row_weights);

  Matrix columns;
  Vector weights;
  std::vector<double> keys;
  std::vector<Pattern> patterns;
};

struct MixtureSettings {
  Index size;                           // zero to choose it, and for a process the most
  std::vector<Covariance> covariances;  // to choose among
  Index batch_rows;                     // zero for all
  Index max_iterations;
  double tolerance;
  std::uint64_t seed;
};

struct Mixture {
  Components components;
  Report report;
};

Mixture fit_mixture(const MixtureModel& model, const MixtureRows& rows,
                    const MixtureSettings& settings, MixtureKernel kernel, Workers& workers);

}  // namespace elbo
