#include "regression/model/residuals.h"

#include <algorithm>
#include <cmath>

#include "numeric/dense.h"

namespace elbo {
namespace {

// Turns rows a and b of `matrix` by the angle.
void turn(Matrix& matrix, Index a, Index b, double angle) {
  const Vector first = matrix.row(a);
  matrix.row(a) = std::cos(angle) * first.transpose() + std::sin(angle) * matrix.row(b);
  matrix.row(b) = std::cos(angle) * matrix.row(b) - std::sin(angle) * first.transpose();
}

// The angle that puts the most skew on the axes: it maximises E[a³]² + E[b³]². That sum is a
// constant plus a cosine in four times the angle, so three values fix it.
double most_skewed_angle(const Matrix& points, const Vector& shares, Index a, Index b) {
  const auto skew = [&](double angle) {
    Matrix pair(2, points.cols());
    pair << points.row(a), points.row(b);
    turn(pair, 0, 1, angle);
    return (pair.array().cube().matrix() * shares).squaredNorm();
  };
  const double straight = skew(0);
  const double diagonal = skew(kPi / 4);
  return std::atan2(2 * skew(kPi / 8) - straight - diagonal, straight - diagonal) / 4;
}

}  // namespace

void fit_residual_shape(const Rule& rule, const double* masses, Index effect, const Layout& layout,
                        ResidualShapes& shapes) {
  const Index width = count(rule.nodes) / rule.size();
  const Eigen::Map<const Vector> raw(masses, rule.size());
  const Vector shares = raw / raw.sum();
  const Matrix nodes = Eigen::Map<const Matrix>(rule.nodes.data(), width, rule.size());
  const Vector mean = nodes * shares;
  const Matrix centred = nodes.colwise() - mean;
  const Matrix identity = Matrix::Identity(width, width);
  const Matrix covariance = centred * shares.asDiagonal() * centred.transpose() + 1e-6 * identity;
  const Matrix whitening = cholesky(inverse_from_cholesky(cholesky(covariance))).transpose();

  // Jacobi sweeps, as in independent component analysis.
  Matrix sources = whitening * centred;
  Matrix unmixing = identity;
  for (Index sweep = 1; sweep < std::min<Index>(width, 4); ++sweep) {
    for (Index a = 0; a < width; ++a) {
      for (Index b = a + 1; b < width; ++b) {
        const double angle = most_skewed_angle(sources, shares, a, b);
        turn(sources, a, b, angle);
        turn(unmixing, a, b, angle);
      }
    }
  }
  const Vector skewness = sources.array().cube().matrix() * shares;
  for (Index a = 0; a < width; ++a) {
    const Index row = (effect + a) * layout.chain_width;
    shapes.mean[effect + a] = mean[a];
    shapes.skewness[effect + a] = skewness[a];
    for (Index b = 0; b < width; ++b) shapes.rotation[row + b] = unmixing(b, a);
    for (Index b = a; b < width; ++b) shapes.whitening[row + b - a] = whitening(a, b);
  }
}

// Row r of the factor says e_r = sqrt(precision) (u_r + slopes · later - centre). Whitening adds
// multiples of the group's later rows to it, so the factor stays triangular.
void fold_residuals(const LocalEffects& effects, const Layout& layout, LocalFactor& factor) {
  const ResidualShapes& shapes = effects.residuals;
  const EffectTree& tree = effects.tree;
  const Index width = layout.chain_width;
  EffectRows& slopes = factor.slopes;
  for (Index r = 0; r < count(shapes.mean); ++r)
    factor.centre[r] += shapes.mean[r] / std::sqrt(factor.precision[r]);
  for (Index r = 0; r < count(shapes.mean); ++r) {
    const Index at = tree.position[r];
    const double* whitening = &shapes.whitening[r * width];
    factor.precision[r] *= whitening[0] * whitening[0];
    for (Index a = 1; at + a < layout.link_at(at).end(); ++a) {
      const Index t = r + a;
      const double share = whitening[a] * std::sqrt(factor.precision[t] / factor.precision[r]);
      factor.centre[r] += share * factor.centre[t];
      slopes.chain[r * width + a] += share;
      for (Index b = 1; at + a + b < width; ++b)
        slopes.chain[r * width + a + b] += share * slopes.chain[t * width + b];
      for (Index j = 0; j < layout.coefficients; ++j)
        slopes.tail[r * layout.tail + j] += share * slopes.tail[t * layout.tail + j];
      for (Index c = 0; c < tree.crossed_start[r + 1] - tree.crossed_start[r]; ++c) {
        slopes.crossed[tree.crossed_start[r] + c] +=
            share * slopes.crossed[tree.crossed_start[t] + c];
      }
    }
  }
}

}  // namespace elbo
