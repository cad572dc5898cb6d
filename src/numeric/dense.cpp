#include "numeric/dense.h"

#include <Eigen/Cholesky>
#include <Eigen/Eigenvalues>
#include <Eigen/LU>
#include <Eigen/QR>
#include <cmath>

namespace elbo {

Matrix cholesky(const Matrix& symmetric) {
  const Eigen::LLT<Matrix> factor(symmetric);
  if (factor.info() == Eigen::Success) return factor.matrixL();
  return Matrix::Constant(symmetric.rows(), symmetric.cols(), kNaN);
}

Matrix solve_lower(const Matrix& lower, Matrix b) {
  if (b.size() > 0) lower.triangularView<Eigen::Lower>().solveInPlace(b);
  return b;
}

Matrix solve_lower_transposed(const Matrix& lower, Matrix b) {
  if (b.size() > 0) lower.transpose().triangularView<Eigen::Upper>().solveInPlace(b);
  return b;
}

void solve_each_lane(const double* a, bool transposed, const double* b, double* y, Index rows,
                     Index columns) {
  using Stride = Eigen::Stride<Eigen::Dynamic, kLanes>;
  const Stride stride(rows * kLanes, kLanes);
  for (Index lane = 0; lane < kLanes; ++lane) {
    Matrix left = Eigen::Map<const Matrix, 0, Stride>(a + lane, rows, rows, stride);
    if (transposed) left.transposeInPlace();
    const Matrix right = Eigen::Map<const Matrix, 0, Stride>(b + lane, rows, columns, stride);
    Eigen::Map<Matrix, 0, Stride>(y + lane, rows, columns, stride) =
        Matrix(left.partialPivLu().solve(right));
  }
}

Matrix inverse_from_cholesky(const Matrix& lower) {
  return solve_lower_transposed(lower,
                                solve_lower(lower, Matrix::Identity(lower.rows(), lower.rows())));
}

Matrix weighted_covariance(const Matrix& draws, const Vector& weights) {
  if (draws.size() == 0) return Matrix::Zero(draws.rows(), draws.rows());
  const Matrix spread = (draws.colwise() - draws * weights) * weights.cwiseSqrt().asDiagonal();
  Matrix lower = Matrix::Zero(draws.rows(), draws.rows());
  lower.selfadjointView<Eigen::Lower>().rankUpdate(spread);
  return lower.selfadjointView<Eigen::Lower>();
}

Matrix pivoted_root(Matrix covariance) {
  Matrix root(covariance.rows(), covariance.cols());
  for (Index axis = 0; axis < root.cols(); ++axis) {
    Index widest = 0;
    const double variance = covariance.diagonal().maxCoeff(&widest);
    root.col(axis) = covariance.col(widest) / std::sqrt(variance);
    covariance -= root.col(axis) * root.col(axis).transpose();
  }
  return root;
}

Matrix Spectrum::with_values(const Vector& others) const {
  const Matrix scaled = vectors * others.asDiagonal();
  return scaled * vectors.transpose();
}

Spectrum spectrum(const Matrix& symmetric) {
  if (symmetric.size() == 0) return {};
  const Eigen::SelfAdjointEigenSolver<Matrix> solver(symmetric);
  return {solver.eigenvalues(), solver.eigenvectors()};
}

Matrix clamp_eigenvalues(const Matrix& symmetric, double lowest, double highest) {
  const Spectrum parts = spectrum(symmetric);
  return parts.with_values(parts.values.cwiseMax(lowest).cwiseMin(highest));
}

Matrix complete_basis(const Matrix& directions) {
  Matrix work = directions;
  return Eigen::HouseholderQR<Eigen::Ref<Matrix>>(work).householderQ();
}

Vector tridiagonal_eigenvalues(const Vector& off_diagonal) {
  Eigen::SelfAdjointEigenSolver<Matrix> solver;
  const Vector diagonal = Vector::Zero(off_diagonal.size() + 1);
  return solver.computeFromTridiagonal(diagonal, off_diagonal, Eigen::EigenvaluesOnly)
      .eigenvalues();
}

}  // namespace elbo
