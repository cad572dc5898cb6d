#include "regression/fit/collapsed.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "numeric/dense.h"
#include "numeric/quasi_random.h"

namespace elbo {
namespace {

constexpr double kWeakVariance = 0.5;  // of η
constexpr Index kMostWeakDirections = 64;

// Moves the last `rows` rows to the top.
Matrix rotated(const Matrix& matrix, Index rows) {
  Matrix result(matrix.rows(), matrix.cols());
  result.topRows(rows) = matrix.bottomRows(rows);
  result.bottomRows(matrix.rows() - rows) = matrix.topRows(matrix.rows() - rows);
  return result;
}

}  // namespace

double condition_cost(const Problem& problem) {
  const auto globals = static_cast<double>(problem.layout.globals());
  return 3000 + problem.source.elimination_cost() + globals * globals * (2 + globals / 40);
}

Collapsed::Collapsed(const Problem& problem, GlobalGaussian centre)
    : problem_(problem), centre_(std::move(centre)) {}

Matrix Collapsed::to_inner(const Matrix& scores) const {
  return rotated(scores, problem_.layout.coefficients);
}

Matrix Collapsed::from_inner(const Matrix& inner) const {
  return rotated(inner, problem_.layout.crossed_effects);
}

GlobalGaussian Collapsed::gaussian(const Theta& theta) const {
  return problem_.hyper.size() == 0 ? centre_ : condition(problem_, theta);
}

Batch Collapsed::log_density(const Vector& point, const BatchMatrix& inner) const {
  const Theta theta = problem_.hyper.at(point);
  const GlobalGaussian frame = gaussian(theta);
  const Matrix globals = frame.draw(from_inner(inner));
  const Vector log_prior = global_log_prior(problem_, theta, globals);
  const double shared = theta.log_prior() + theta.log_root_precision - frame.log_root_precision() +
                        problem_.source.log_normaliser(theta.family) +
                        problem_.source.evidence_gap(theta);
  Batch values = problem_.source.integrate(theta, globals);
  const Batch ratios =
      problem_.hyper.coefficient_log_ratio(globals.bottomRows(problem_.layout.coefficients));
  for (Index lane = 0; lane < kLanes; ++lane)
    values[lane] += log_prior[lane] + ratios[lane] + shared;
  return values;
}

Target Collapsed::target() const {
  return {
      [this](const Vector& point, const BatchMatrix& inner) { return log_density(point, inner); },
      true};
}

// A pivoted Cholesky factorisation of the rows' covariance, stopped when every row is well known.
Matrix Collapsed::weak_directions() const {
  const Index size = problem_.layout.coefficients;
  const Matrix root = centre_.root.bottomRightCorner(size, size);
  Matrix remaining = solve_lower_transposed(root, Matrix::Identity(size, size));
  Matrix directions(size, 0);
  while (directions.cols() < std::min(size, kMostWeakDirections)) {
    const Vector direction =
        remaining.transpose() * problem_.source.widest_row(remaining * remaining.transpose()).x;
    if (!(direction.squaredNorm() > kWeakVariance)) break;
    const Vector unit = direction.normalized();
    remaining -= (remaining * unit) * unit.transpose();
    directions.conservativeResize(Eigen::NoChange, directions.cols() + 1);
    directions.rightCols(1) = unit;
  }
  return directions;
}

QuadratureEffort Collapsed::refine_rules(const Proposal& proposal) const {
  const Index outer = proposal.outer;
  const Vector sds = proposal.axes.topRows(outer).rowwise().norm();
  Matrix t = Matrix::Zero(proposal.size(), kLanes);
  const Index normal = proposal.size() - count(proposal.shapes);
  t.bottomRows(normal) = standardised_points({0, normal}, kLanes);
  const Matrix x = proposal.place(t);
  const auto refine = [&](const Vector& point) {
    const Theta theta = problem_.hyper.at(point);
    return problem_.source.refine_rules(
        theta, gaussian(theta).draw(from_inner(x.bottomRows(proposal.inner))));
  };
  const Vector centre = proposal.centre.head(outer);
  if (outer > 0 && sds.maxCoeff() > 0.1) {
    refine(centre + (2 * sds).cwiseMin(0.8).cwiseProduct(problem_.hyper.scale_indicator()));
  }
  return refine(centre);
}

double Collapsed::sparse_error(const Vector& point) const {
  if (problem_.layout.sparse.empty()) return 0;
  const Theta theta = problem_.hyper.at(point);
  return problem_.source.sparse_error(theta, gaussian(theta).mean.replicate<1, kLanes>());
}

double Collapsed::batch_cost(const QuadratureEffort& effort) const {
  const auto rows = static_cast<double>(problem_.source.rows());
  return condition_cost(problem_) + problem_.source.elimination_cost() + 8 * effort.evaluations +
         rows * (3 + static_cast<double>(problem_.layout.coefficients) / 4);
}

// The first groups of a quasi-random sample are themselves evenly spread.
void Collapsed::fit_residuals(const Draws& draws, Index batches) const {
  std::vector<WeightedBatch> chosen(std::min(batches, draws.outer.cols()));
  problem_.workers.for_each(count(chosen), [&](Index group) {
    const Index first = draws.start[group];
    const Index size = std::min(kLanes, draws.start[group + 1] - first);
    Matrix inner = Matrix::Zero(draws.inner.rows(), kLanes);
    inner.leftCols(size) = draws.inner.middleCols(first, size);
    WeightedBatch& batch = chosen[group];
    batch.theta = problem_.hyper.at(draws.outer.col(group));
    batch.globals = gaussian(batch.theta).draw(from_inner(inner));
    std::copy_n(&draws.weights[first], size, batch.weights.begin());
  });
  problem_.source.fit_residuals(chosen);
}

}  // namespace elbo
