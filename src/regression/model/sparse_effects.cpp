#include "regression/model/sparse_effects.h"

#include <cstdlib>

namespace elbo {

BatchMatrix SparseFactor::means(const BatchMatrix& globals) const {
  BatchMatrix result = -tails.leftCols(globals.rows()) * globals;
  result.colwise() += tails.col(globals.rows());
  return result;
}

Band level_blocks(const std::vector<double>& band, const Layout& layout) {
  Band blocks = Eigen::Map<const Band>(band.data(), layout.crossed_effects, layout.band);
  for (const Layout::Placement& placed : layout.crossed) {
    for (Index i = 0; layout.band > 1 && i < layout.sizes[placed.factor].effects(); ++i)
      blocks.row(placed.first + i).tail(layout.band - placed.width + i % placed.width).setZero();
  }
  return blocks;
}

void add_level_priors(Eigen::Ref<Band> blocks, const std::vector<double>& precision, Index width) {
  for (Index first = 0; first < blocks.rows(); first += width) {
    for (Index a = 0; a < width; ++a) {
      for (Index b = a; b < width; ++b) blocks(first + a, b - a) += precision[a * width + b];
    }
  }
}

Band sparse_prior(const Theta& theta, const Layout& layout) {
  Band prior = Band::Zero(layout.crossed_effects, layout.band);
  for (const auto& [factor, width, first] : layout.crossed) {
    add_level_priors(prior.middleRows(first, layout.sizes[factor].effects()),
                     theta.precision[factor], width);
  }
  return prior;
}

SparseFactor sparse_factor(const LocalEffects& effects, const Theta& theta, const Layout& layout) {
  const Band root = band_cholesky(theta.site_scale * level_blocks(effects.sparse.crossed, layout) +
                                  sparse_prior(theta, layout));
  const RowMatrix sums =
      theta.site_scale *
      Eigen::Map<const RowMatrix>(effects.sparse.tail.data(), layout.crossed_effects, layout.tail);
  return {root, solve_upper(root, solve_upper_transposed(root, sums))};
}

GlobalRows sparse_moments(const SparseFactor& factor, const Vector& mean, const Matrix& covariance,
                          const Layout& layout) {
  GlobalRows rows(layout);
  Eigen::Map<Band>(rows.crossed.data(), layout.crossed_effects, layout.band) =
      band_inverse(factor.root);
  Eigen::Map<RowMatrix> tails(rows.tail.data(), layout.globals(), layout.tail);
  tails.topRows(layout.crossed_effects) = factor.tails;
  tails.bottomLeftCorner(layout.coefficients, layout.coefficients) = covariance;
  tails.col(layout.coefficients).tail(layout.coefficients) = mean;
  return rows;
}

LevelMoments level_moments(const GlobalRows& moments, const Layout::Placement& factor,
                           const Layout& layout) {
  const Index size = layout.coefficients;
  const Index width = factor.width;
  const Index levels = layout.sizes[factor.factor].levels;
  const Eigen::Map<const RowMatrix> tails(moments.tail.data(), layout.globals(), layout.tail);
  const auto own = tails.middleRows(factor.first, levels * width);
  // Its last column is slopes · mean, and the others are slopes × covariance.
  const RowMatrix products = own.leftCols(size) * tails.bottomLeftCorner(size, size + 1);
  LevelMoments result{Matrix(width, levels), Matrix(width * width, levels)};
  Eigen::Map<Vector>(result.mean.data(), levels * width) = own.col(size) - products.col(size);
  for (Index level = 0, at = 0; level < levels; ++level, at += width) {
    for (Index a = 0; a < width; ++a) {
      for (Index b = 0; b < width; ++b) {
        result.square(a * width + b, level) =
            moments.crossed_entry(factor.first + at + a, factor.first + at + b, layout) +
            products.row(at + a).head(size).dot(own.row(at + b).head(size)) +
            result.mean(a, level) * result.mean(b, level);
      }
    }
  }
  return result;
}

}  // namespace elbo
