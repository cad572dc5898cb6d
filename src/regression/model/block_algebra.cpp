#include "regression/model/block_algebra.h"

namespace elbo {
namespace {

Eigen::Map<const RowMatrix> tails(const GlobalRows& rows, const Layout& layout) {
  return {rows.tail.data(), layout.globals(), layout.tail};
}

double mean_of(const EffectRows& moments, Index effect, const Layout& layout) {
  return moments.tail[effect * layout.tail + layout.coefficients];
}

}  // namespace

Matrix lower_triangle(const GlobalRows& rows, const Layout& layout) {
  const Index crossed = layout.crossed_effects;
  Matrix lower = Matrix::Zero(layout.globals(), layout.globals());
  lower.topLeftCorner(crossed, crossed) =
      Eigen::Map<const Matrix>(rows.crossed.data(), crossed, crossed);
  lower.bottomRows(layout.coefficients) =
      tails(rows, layout).leftCols(layout.coefficients).transpose();
  return lower;
}

Vector linear_term(const GlobalRows& rows, const Layout& layout) {
  return tails(rows, layout).col(layout.coefficients);
}

GlobalRows global_moments(const Vector& mean, const Matrix& covariance, const Layout& layout) {
  const Index crossed = layout.crossed_effects;
  GlobalRows rows(layout);
  Eigen::Map<Matrix>(rows.crossed.data(), crossed, crossed) =
      covariance.topLeftCorner(crossed, crossed);
  Eigen::Map<RowMatrix> tail(rows.tail.data(), layout.globals(), layout.tail);
  tail.leftCols(layout.coefficients) = covariance.rightCols(layout.coefficients);
  tail.col(layout.coefficients) = mean;
  return rows;
}

std::vector<Matrix> second_moments(const EffectTree& tree, const EffectRows& moments,
                                   const Layout& layout) {
  const Index width = layout.chain_width;
  Matrix total = Matrix::Zero(width, width);
  for (Index r = 0; r < tree.size(); ++r) {
    const Index at = tree.position[r];
    for (Index a = 0, t = r; at + a < width; ++a, t = tree.parent[t]) {
      total(at + a, at) +=
          moments.chain[r * width + a] + mean_of(moments, r, layout) * mean_of(moments, t, layout);
    }
  }
  std::vector<Matrix> result(layout.sizes.size());
  for (const Layout::Placement& link : layout.chain) {
    result[link.factor] =
        total.block(link.first, link.first, link.width, link.width).selfadjointView<Eigen::Lower>();
  }
  return result;
}

std::vector<Matrix> with_crossed_moments(std::vector<Matrix> moments, const Vector& mean,
                                         const Matrix& covariance, const Layout& layout) {
  for (const auto& [factor, width, first] : layout.crossed) {
    moments[factor] = Matrix::Zero(width, width);
    for (Index level = 0, at = first; level < layout.sizes[factor].levels; ++level, at += width) {
      moments[factor] += covariance.block(at, at, width, width) +
                         mean.segment(at, width) * mean.segment(at, width).transpose();
    }
  }
  return moments;
}

EffectRows decouple(const EffectTree& tree, const EffectRows& sums, const EffectRows& joint,
                    const Theta& theta, const Layout& layout) {
  const Index width = layout.chain_width;
  EffectRows rows(tree, layout);
  const auto linear = [&](Index r) -> double& {
    return rows.tail[r * layout.tail + layout.coefficients];
  };
  for (Index r = 0; r < tree.size(); ++r) {
    const Index at = tree.position[r];
    for (Index a = 0; at + a < layout.link_at(at).end(); ++a) {
      const double entry =
          theta.site_scale * sums.chain[r * width + a] + theta.chain_precision[at * width + at + a];
      rows.chain[r * width + a] = entry;
      linear(r) += entry * mean_of(joint, r + a, layout);
      if (a > 0) linear(r + a) += entry * mean_of(joint, r, layout);
    }
  }
  return rows;
}

Theta no_prior(const Layout& layout) {
  Theta theta;
  for (const FactorSize& size : layout.sizes)
    theta.precision.emplace_back(size.width() * size.width());
  theta.chain_precision.assign(layout.chain_width * layout.chain_width, 0.0);
  return theta;
}

}  // namespace elbo
