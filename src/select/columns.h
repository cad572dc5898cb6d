// The candidate columns of a sparse regression, with the covariates projected out. The algorithms
// see them only through G = X'WX and X'Wy, so data and summary statistics serve alike.
#pragma once

#include <memory>

#include "numeric/eigen.h"
#include "numeric/workers.h"

namespace elbo {

// An *image* stands for X b, in a form that is linear in b.
class Columns {
 public:
  virtual ~Columns() = default;

  virtual Vector zero_image() const = 0;
  // Adds `amount` of column j.
  virtual void add(Index j, double amount, Vector& image) const = 0;
  // (G b)[j], and b'G b
  virtual double dot(Index j, const Vector& image) const = 0;
  virtual double square(const Vector& b, const Vector& image) const = 0;
  // For a response that is not Gaussian, moves its Gaussian stand-in to the fit X b, or with no b
  // to where it began. Returns whether there is one.
  virtual bool refresh(const Vector* /*b*/) { return false; }
  // Work that one `dot` takes, in multiplications.
  virtual Index dot_cost() const = 0;

  Index size() const { return cross.size(); }
  Vector image(const Vector& b, Workers& workers) const;
  Vector dots(const Vector& image, Workers& workers) const;

  // All are for columns scaled to unit variance. One that the covariates determine has a diagonal
  // of zero.
  Vector cross;           // X'Wy
  Vector diagonal;        // of G
  double total = 0;       // y'Wy
  double freedom = 0;     // rows less covariates
  double log_offset = 0;  // what the bound has beyond the Gaussian likelihood of the projected rows
  bool known_variance = false;  // whether the residual variance is one
};

// Dense if `starts` is null, and otherwise in compressed columns.
struct ColumnData {
  const double* values;
  const int* starts;
  const int* rows;
  Index row_count;
  Index column_count;
};

class DataColumns final : public Columns {
 public:
  // `covariates` are orthogonal, with unit mean squares, and span the constant.
  DataColumns(ColumnData x, Vector y, Matrix covariates, bool binary, Workers& workers);

  Vector zero_image() const override { return Vector::Zero(y_.size() + covariates_.cols()); }
  void add(Index j, double amount, Vector& image) const override;
  double dot(Index j, const Vector& image) const override;
  double square(const Vector& b, const Vector& image) const override;
  bool refresh(const Vector* b) override;
  Index dot_cost() const override;

  const Vector& scales() const { return scales_; }
  // Given b, the covariates' coefficients have the mean `centre` - `slopes` b and the covariance
  // `root` `root`' times the residual variance. Here b is for the columns as given.
  struct Covariates {
    Vector centre;
    Matrix slopes;
    Matrix root;
  };
  Covariates covariates() const;

 private:
  // Σ (x - centre) × `by`, and Σ weight × (x - centre)², for column j.
  double sum_products(Index j, const double* by) const;
  double sum_squares(Index j) const;
  void project();

  ColumnData x_;
  Vector y_;
  Matrix covariates_;
  bool binary_;
  Workers& workers_;
  Vector centres_;  // zero for sparse columns
  Vector scales_;
  Vector weights_;
  Vector working_;  // the response, or its Gaussian stand-in
  Vector eta_;
  Matrix root_;        // of Z'WZ
  Matrix projection_;  // root⁻¹ Z'WX
  Vector projected_response_;
};

// From z scores and the columns' correlations, for a response of unit variance.
class SummaryColumns final : public Columns {
 public:
  SummaryColumns(const Vector& z, const double* correlations, double rows);

  Vector zero_image() const override { return Vector::Zero(size()); }
  void add(Index j, double amount, Vector& image) const override;
  double dot(Index j, const Vector& image) const override { return image[j]; }
  double square(const Vector& b, const Vector& image) const override { return b.dot(image); }
  Index dot_cost() const override { return 1; }

 private:
  const double* correlations_;
};

}  // namespace elbo
