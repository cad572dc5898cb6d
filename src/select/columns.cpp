#include "select/columns.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "numeric/dense.h"

namespace elbo {
namespace {

constexpr double kCovariateScale =
    2.5;  // of their prior, which is too wide to matter beyond its height

// Shares the columns out in runs of about 100,000 multiplications.
void for_columns(Index size, Index cost, Workers& workers,
                 const std::function<void(Index)>& visit) {
  const Index run = 1 + 100'000 / cost;
  workers.for_each((size + run - 1) / run, [&](Index task) {
    for (Index j = task * run; j < std::min(size, (task + 1) * run); ++j) visit(j);
  });
}

}  // namespace

Vector Columns::image(const Vector& b, Workers& workers) const {
  const Index parts = (b.array() != 0).count() * dot_cost() > 1'000'000 ? 4 : 1;
  std::vector<Vector> images(parts, zero_image());
  workers.for_each(parts, [&](Index part) {
    for (Index j = part * size() / parts; j < (part + 1) * size() / parts; ++j) {
      if (b[j] != 0) add(j, b[j], images[part]);
    }
  });
  for (Index part = 1; part < parts; ++part) images[0] += images[part];
  return images[0];
}

Vector Columns::dots(const Vector& image, Workers& workers) const {
  Vector result(size());
  for_columns(size(), dot_cost(), workers, [&](Index j) { result[j] = dot(j, image); });
  return result;
}

DataColumns::DataColumns(ColumnData x, Vector y, Matrix covariates, bool binary, Workers& workers)
    : x_(x),
      y_(std::move(y)),
      covariates_(std::move(covariates)),
      binary_(binary),
      workers_(workers),
      centres_(Vector::Zero(x.column_count)),
      scales_(Vector::Ones(x.column_count)),
      weights_(Vector::Ones(x.row_count)),
      working_(y_) {
  const auto rows = static_cast<double>(x.row_count);
  cross = diagonal = centres_;
  for_columns(size(), dot_cost(), workers, [&](Index j) {
    double mean = sum_products(j, weights_.data()) / rows;
    if (x.starts == nullptr) centres_[j] = std::exchange(mean, 0);
    const double squares = sum_squares(j) - rows * mean * mean;
    const double level = std::max(centres_[j] * centres_[j] * 1e-24, mean * mean * 1e-12) * rows;
    scales_[j] = squares > level ? std::sqrt(squares / (rows - 1)) : kInfinity;
  });
  freedom = rows - static_cast<double>(covariates_.cols());
  known_variance = binary;
  if (!refresh(nullptr)) project();
}

Index DataColumns::dot_cost() const {
  return 1 + (x_.starts == nullptr ? x_.row_count : x_.starts[x_.column_count] / x_.column_count);
}

double DataColumns::sum_products(Index j, const double* by) const {
  if (x_.starts == nullptr) {
    const Eigen::Map<const Eigen::ArrayXd> column(x_.values + j * x_.row_count, x_.row_count);
    return ((column - centres_[j]) * Eigen::Map<const Eigen::ArrayXd>(by, x_.row_count)).sum();
  }
  double sum = 0;
  for (Index e = x_.starts[j]; e < x_.starts[j + 1]; ++e) sum += x_.values[e] * by[x_.rows[e]];
  return sum;
}

double DataColumns::sum_squares(Index j) const {
  if (x_.starts == nullptr) {
    const Eigen::Map<const Eigen::ArrayXd> column(x_.values + j * x_.row_count, x_.row_count);
    return ((column - centres_[j]).square() * weights_.array()).sum();
  }
  double sum = 0;
  for (Index e = x_.starts[j]; e < x_.starts[j + 1]; ++e)
    sum += x_.values[e] * x_.values[e] * weights_[x_.rows[e]];
  return sum;
}

// The image is W X b, and then root⁻¹ Z'W X b.
void DataColumns::add(Index j, double amount, Vector& image) const {
  image.tail(covariates_.cols()) += amount * projection_.col(j);
  amount /= scales_[j];
  if (x_.starts == nullptr) {
    const Eigen::Map<const Eigen::ArrayXd> column(x_.values + j * x_.row_count, x_.row_count);
    image.head(x_.row_count).array() += amount * (column - centres_[j]) * weights_.array();
    return;
  }
  for (Index e = x_.starts[j]; e < x_.starts[j + 1]; ++e)
    image[x_.rows[e]] += amount * x_.values[e] * weights_[x_.rows[e]];
}

double DataColumns::dot(Index j, const Vector& image) const {
  return sum_products(j, image.data()) / scales_[j] -
         projection_.col(j).dot(image.tail(covariates_.cols()));
}

double DataColumns::square(const Vector& /*b*/, const Vector& image) const {
  return (image.head(x_.row_count).array().square() / weights_.array()).sum() -
         image.tail(covariates_.cols()).squaredNorm();
}

void DataColumns::project() {
  const Matrix weighted = weights_.asDiagonal() * covariates_;
  root_ = cholesky(covariates_.transpose() * weighted);
  const Matrix basis = solve_lower(root_, weighted.transpose()).transpose();
  projected_response_ = basis.transpose() * working_;
  const Vector residuals = weights_.cwiseProduct(working_) - basis * projected_response_;
  total = residuals.cwiseAbs2().cwiseQuotient(weights_).sum();
  projection_.resize(basis.cols(), size());
  for_columns(size(), dot_cost(), workers_, [&](Index j) {
    for (Index k = 0; k < basis.cols(); ++k)
      projection_(k, j) = sum_products(j, basis.col(k).data()) / scales_[j];
    const double whole = sum_squares(j) / (scales_[j] * scales_[j]);
    const double left = whole - projection_.col(j).squaredNorm();
    diagonal[j] = left > 1e-10 * whole ? left : 0;
    cross[j] = diagonal[j] > 0 ? sum_products(j, residuals.data()) / scales_[j] : 0;
  });
  log_offset = -root_.diagonal().array().log().sum() -
               static_cast<double>(basis.cols()) * (std::log(kCovariateScale) + kLogRootTwoPi);
}

// Newton's stand-in for the logistic likelihood. Its step in η is limited, for separated data.
bool DataColumns::refresh(const Vector* b) {
  if (!binary_) return false;
  if (b == nullptr) {
    eta_ = Vector::Constant(y_.size(), std::log(y_.mean() / (1 - y_.mean())));
  } else {
    const Vector fit = image(*b, workers_);
    const Vector wanted =
        fit.head(y_.size()).cwiseQuotient(weights_) +
        covariates_ *
            solve_lower_transposed(root_, projected_response_ - fit.tail(covariates_.cols()));
    eta_ += (wanted - eta_).cwiseMax(-2).cwiseMin(2);
  }
  const Eigen::ArrayXd chance = (1 + (-eta_.array()).exp()).inverse();
  weights_ = (chance * (1 - chance)).max(1e-4);
  const Eigen::ArrayXd errors = y_.array() - chance;
  working_ = eta_.array() + errors / weights_.array();
  project();
  const Eigen::ArrayXd softplus = eta_.array().max(0) + (-eta_.array().abs()).exp().log1p();
  log_offset +=
      (y_.array() * eta_.array() - softplus + errors.square() / (2 * weights_.array())).sum() +
      static_cast<double>(y_.size()) * kLogRootTwoPi;
  return true;
}

DataColumns::Covariates DataColumns::covariates() const {
  const Vector finite = scales_.array().isFinite().select(scales_, 0);
  Matrix slopes = solve_lower_transposed(root_, projection_ * finite.asDiagonal());
  slopes += covariates_.colwise().mean().transpose() * centres_.transpose();
  return {solve_lower_transposed(root_, projected_response_), slopes,
          solve_lower_transposed(root_, Matrix::Identity(root_.rows(), root_.rows()))};
}

// A z score is a t statistic, from which the column's correlation with the response follows.
SummaryColumns::SummaryColumns(const Vector& z, const double* correlations, double rows)
    : correlations_(correlations) {
  total = freedom = rows - 1;
  cross = total * z.array() / (z.array().square() + rows - 2).sqrt();
  diagonal = Vector::Constant(z.size(), total);
  known_variance = true;
}

void SummaryColumns::add(Index j, double amount, Vector& image) const {
  image += amount * total * Eigen::Map<const Vector>(correlations_ + j * size(), size());
}

}  // namespace elbo
