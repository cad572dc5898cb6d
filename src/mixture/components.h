// The conjugate half of a mixture: from each component's sums of features to its posterior.
//
// A row's own columns are a one, its standardised numbers, and then for each count whether it was
// seen and its value, and for each categorical column an indicator of each level. A rate has an
// exponential prior with its column's mean, and every set of shares a uniform one.
#pragma once

#include <utility>
#include <vector>

#include "numeric/eigen.h"

namespace elbo {

enum class Covariance { kFull, kDiagonal, kShared };

struct MixtureModel {
  Index numbers;
  Vector count_means;
  std::vector<Index> levels;
  Matrix spread;  // the numbers' covariance
  bool process;   // Dirichlet process weights, broken off a stick, in place of Dirichlet ones

  Index own() const;
};

// Normal-Wishart: the precision is Wishart(freedom, scatter⁻¹), and the mean has `strength` times
// that. Under a diagonal covariance, each number has such a distribution of its own.
struct NormalWishart {
  Vector mean;
  double strength;
  Matrix scatter;
  double freedom;
};

class Components {
 public:
  Components(const MixtureModel& model, Covariance covariance, Index size);

  Index size() const { return size_; }
  Covariance covariance() const { return covariance_; }
  const std::vector<std::pair<Index, Index>>& pairs() const { return pairs_; }
  Index features() const { return model_->own() + count(pairs_); }

  // Takes components × features sums, and returns the log of their marginal likelihood.
  double update(const RowMatrix& sums);

  // E log (weight × density) of a row is its features times these.
  const RowMatrix& coefficients() const { return coefficients_; }
  // The same with the `missing` numbers integrated out, which have zeros in their place.
  RowMatrix coefficients_without(const std::vector<Index>& missing) const;
  // Adds to such rows' sums what the missing numbers are expected to give.
  void impute(const std::vector<Index>& missing, RowMatrix& sums) const;

  const RowMatrix& sums() const { return sums_; }
  const std::vector<NormalWishart>& normals() const { return normals_; }

 private:
  // The symmetric matrix M over (1, numbers) for which a row of sums is Σ x x', or for which a row
  // of coefficients gives x'M x.
  Matrix unpack(const Eigen::Ref<const Eigen::RowVectorXd>& row, bool coefficients) const;
  void pack(const Matrix& matrix, bool coefficients, Eigen::Ref<Eigen::RowVectorXd> row) const;

  double update_normals();
  double update_discrete();
  double update_weights();
  double log_wishart_mass(const NormalWishart& normal) const;

  const MixtureModel* model_;
  Covariance covariance_;
  Index size_;
  std::vector<std::pair<Index, Index>> pairs_;
  NormalWishart prior_;
  RowMatrix sums_;
  RowMatrix coefficients_;
  std::vector<NormalWishart> normals_;
};

}  // namespace elbo
