#include "importance/proposal.h"

#include <cmath>

namespace elbo {

Matrix Proposal::shape(Matrix normal_scores) const {
  for (Index j = 0; j < count(shapes); ++j) {
    normal_scores.row(j) =
        normal_scores.row(j).unaryExpr([&](double score) { return shapes[j].from_normal(score); });
  }
  return normal_scores;
}

Matrix Proposal::place(Matrix t) const {
  t.topRows(fitted()) = (axes * t.topRows(fitted())).colwise() + centre;
  return t;
}

Vector Proposal::log_density(const Matrix& t, double spread) const {
  const Index normal = size() - count(shapes);
  Vector result = -t.bottomRows(normal).colwise().squaredNorm().transpose() / 2;
  result.array() -= static_cast<double>(normal) * kLogRootTwoPi + log_volume +
                    static_cast<double>(shapes.size()) * std::log(spread);
  for (Index i = 0; i < t.cols(); ++i) {
    for (Index j = 0; j < count(shapes); ++j) result[i] += shapes[j].log_density(t(j, i) / spread);
  }
  return result;
}

void Proposal::transform(const Vector& shift, const Matrix& stretch) {
  centre += axes * shift;
  axes = axes * stretch;
  if (stretch.size() > 0) log_volume += stretch.diagonal().array().log().sum();
}

void Proposal::transform_axis(Index axis, double shift, double stretch) {
  centre += shift * axes.col(axis);
  axes.col(axis) *= stretch;
  log_volume += std::log(stretch);
}

}  // namespace elbo
