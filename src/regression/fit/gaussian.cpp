#include "regression/fit/gaussian.h"

#include "numeric/dense.h"
#include "regression/model/block_algebra.h"

namespace elbo {
namespace {

// Calls visit(first, precision) for each level of each crossed factor.
template <class Visit>
void for_each_crossed_level(const Layout& layout, const Theta& theta, Visit visit) {
  for (const auto& [factor, width, first] : layout.crossed) {
    const Eigen::Map<const Matrix> precision(theta.precision[factor].data(), width, width);
    for (Index level = 0; level < layout.sizes[factor].levels; ++level)
      visit(first + level * width, precision);
  }
}

}  // namespace

Matrix GlobalGaussian::draw(const Matrix& scores) const {
  return solve_lower_transposed(root, scores).colwise() + mean;
}

void add_global_prior(const Problem& problem, const Theta& theta, Matrix& precision) {
  if (precision.size() == 0) return;
  precision.diagonal().tail(problem.layout.coefficients) += problem.hyper.coefficient_precision();
  for_each_crossed_level(problem.layout, theta, [&](Index at, const auto& block) {
    precision.block(at, at, block.rows(), block.rows()) += block;
  });
}

Vector global_log_prior(const Problem& problem, const Theta& theta, const Matrix& globals) {
  const Vector precision = problem.hyper.coefficient_precision();
  Vector squares = globals.bottomRows(precision.size()).cwiseAbs2().transpose() * precision;
  for_each_crossed_level(problem.layout, theta, [&](Index at, const auto& block) {
    for (Index a = 0; a < block.rows(); ++a) {
      for (Index b = 0; b < block.rows(); ++b) {
        squares += block(a, b) * globals.row(at + a).cwiseProduct(globals.row(at + b)).transpose();
      }
    }
  });
  return (precision.array().log().sum() - squares.array()) / 2 -
         static_cast<double>(globals.rows()) * kLogRootTwoPi;
}

GlobalGaussian condition(const Problem& problem, const Theta& theta) {
  const Eliminated reduced = problem.source.eliminate(theta);
  Matrix precision = lower_triangle(reduced.rows, problem.layout);
  add_global_prior(problem, theta, precision);
  GlobalGaussian result;
  result.root = cholesky(precision);
  const Matrix half = solve_lower(result.root, linear_term(reduced.rows, problem.layout));
  result.mean = solve_lower_transposed(result.root, half);
  result.log_normaliser =
      reduced.log_normaliser + theta.log_root_precision - result.log_root_precision() +
      (problem.hyper.coefficient_precision().array().log().sum() + half.squaredNorm()) / 2;
  return result;
}

}  // namespace elbo
