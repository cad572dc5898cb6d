// Dense factorisations. They are compiled here alone, because Eigen is slow to compile them.
#pragma once

#include "numeric/eigen.h"

namespace elbo {

// The lower triangular L with L L' = `symmetric`, of which only the lower triangle is read.
// It is all NaN if the matrix is not positive definite.
Matrix cholesky(const Matrix& symmetric);

// L⁻¹ b and L'⁻¹ b, for lower triangular L.
Matrix solve_lower(const Matrix& lower, Matrix b);
Matrix solve_lower_transposed(const Matrix& lower, Matrix b);

// y = a⁻¹ b, or a'⁻¹ b, for matrices whose entries are batches. Each lane has its own pivots.
void solve_each_lane(const double* a, bool transposed, const double* b, double* y, Index rows,
                     Index columns);

// (L L')⁻¹
Matrix inverse_from_cholesky(const Matrix& lower);

// Of the columns of `draws`, under weights that sum to one.
Matrix weighted_covariance(const Matrix& draws, const Vector& weights);

// A matrix A with A A' = `covariance` that is triangular once the variables are put in order of
// their remaining variance. So the least certain variable has an axis of its own.
Matrix pivoted_root(Matrix covariance);

struct Spectrum {
  Vector values;  // rising
  Matrix vectors;

  // The matrix with these eigenvectors and other eigenvalues.
  Matrix with_values(const Vector& others) const;
};

Spectrum spectrum(const Matrix& symmetric);

// `symmetric` with its eigenvalues brought into [lowest, highest].
Matrix clamp_eigenvalues(const Matrix& symmetric, double lowest, double highest);

// An orthogonal matrix whose first j columns span the first j columns of `directions`, for each j.
Matrix complete_basis(const Matrix& directions);

// The eigenvalues, rising, of the symmetric tridiagonal matrix with a zero diagonal.
Vector tridiagonal_eigenvalues(const Vector& off_diagonal);

}  // namespace elbo
