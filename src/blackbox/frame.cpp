#include "blackbox/frame.h"

#include <cmath>
#include <utility>

#include "numeric/dense.h"

namespace elbo {
namespace {

constexpr Index kMostDirections = 24;

Matrix centred(const Matrix& draws) { return draws.colwise() - draws.rowwise().mean(); }

// The covariance Σ that solves Σ cov(gradients) Σ = cov(t), for centred columns. The ridge leaves Σ
// at the identity where the draws say nothing. No sd exceeds the draws' own by more than `growth`
// times.
Spectrum balanced_covariance(const Matrix& t, const Matrix& gradients, double growth) {
  const Matrix ridge = 1e-6 * Matrix::Identity(t.rows(), t.rows());
  const Matrix root = cholesky(t * t.transpose() + ridge);
  const Matrix pulled = root.transpose() * gradients;
  const Spectrum middle = spectrum(pulled * pulled.transpose() + 1e-6 * root.transpose() * root);
  const double least = std::pow(static_cast<double>(t.cols()) / (growth * growth), 2);
  const Matrix half = root * middle.with_values(middle.values.cwiseMax(least).array().pow(-0.25));
  return spectrum(half * half.transpose());
}

Vector balanced_scales(const Matrix& t, const Matrix& gradients, double growth) {
  const Eigen::ArrayXd lengths = t.rowwise().norm();
  const Vector ratios = (lengths / gradients.rowwise().norm().array())
                            .min((growth * lengths).square() / static_cast<double>(t.cols()));
  return ratios.unaryExpr(
      [](double ratio) { return ratio > 0 && ratio < 1e100 ? std::sqrt(ratio) : 1; });
}

}  // namespace

Frame::Frame(const GraphKernels& kernels, Vector centre, Vector scale)
    : kernels_(&kernels),
      centre_(std::move(centre)),
      scale_(std::move(scale)),
      directions_(centre_.size(), 0) {}

Matrix Frame::root() const { return is_dense() ? root_ : Matrix(scale_.asDiagonal()); }

double Frame::log_volume() const {
  if (is_dense()) return root_.diagonal().array().log().sum();
  return scale_.array().log().sum() + stretches_.array().log().sum();
}

double Frame::cost() const {
  return 200 + static_cast<double>(20 * size() + root_.size() + 2 * directions_.size()) / 2;
}

BatchMatrix Frame::stretched(BatchMatrix t, const Vector& stretches) const {
  const Index rank = stretches.size();
  if (rank == 0) return t;
  BatchMatrix along = BatchMatrix::Zero(rank, kLanes);
  kernels_->add_product(along.data(), directions_.data(), size(), 1, t.data(), rank, size());
  along.array().colwise() *= stretches.array() - 1;
  kernels_->add_product(t.data(), directions_.data(), 1, size(), along.data(), size(), rank);
  return t;
}

BatchMatrix Frame::place(BatchMatrix t) const {
  if (is_dense()) {
    BatchMatrix x = t;
    x.topRows(size()) = centre_.replicate<1, kLanes>();
    kernels_->add_product(x.data(), root_.data(), 1, size(), t.data(), size(), size());
    return x;
  }
  t = stretched(std::move(t), stretches_);
  for (Index i = 0; i < size(); ++i) t.row(i) = scale_[i] * t.row(i).array() + centre_[i];
  return t;
}

Matrix Frame::place(const Matrix& t, Workers& workers) const {
  return map_draws(t, t.rows(), cost(), workers,
                   [this](const BatchMatrix& some) { return place(some); });
}

BatchMatrix Frame::whiten(BatchMatrix x) const {
  x.topRows(size()).colwise() -= centre_;
  if (is_dense()) {
    x.topRows(size()) = solve_lower(root_, x.topRows(size()));
    return x;
  }
  x.topRows(size()).array().colwise() /= scale_.array();
  return stretched(std::move(x), stretches_.cwiseInverse());
}

BatchMatrix Frame::pull(BatchMatrix gradient) const {
  if (is_dense()) {
    BatchMatrix result = BatchMatrix::Zero(size(), kLanes);
    kernels_->add_product(result.data(), root_.data(), size(), 1, gradient.data(), size(), size());
    return result;
  }
  for (Index i = 0; i < size(); ++i) gradient.row(i) *= scale_[i];
  return stretched(std::move(gradient), stretches_);
}

BatchMatrix Frame::push(BatchMatrix gradient) const {
  if (is_dense()) return solve_lower_transposed(root_, gradient);
  return stretched(std::move(gradient), stretches_.cwiseInverse()).array().colwise() /
         scale_.array();
}

void Frame::move(const Vector& shift) { centre_ = place(shift.replicate<1, kLanes>()).col(0); }

void Frame::rescale(const Vector& factors) {
  if (is_dense()) root_ = root_ * factors.asDiagonal();
  scale_ = scale_.cwiseProduct(factors);
}

void Frame::reshape(const Matrix& lower) { root_ = root() * lower; }

Frame Frame::diagonal() const {
  if (!is_dense()) return {*kernels_, centre_, scale_};
  const Matrix inverse = solve_lower(root_, Matrix::Identity(size(), size()));
  return {*kernels_, centre_, inverse.colwise().norm().cwiseInverse()};
}

void Frame::refit(const Matrix& t, const Matrix& gradients, double growth, Workers& workers) {
  if (size() == 0) return;
  const Vector middle = t.rowwise().mean();
  if (size() <= kMostDense && t.cols() >= 2 * size()) {
    const Spectrum covariance = balanced_covariance(centred(t), centred(gradients), growth);
    const Matrix lower = cholesky(covariance.with_values(covariance.values));
    move(middle);
    if (lower.allFinite()) reshape(lower);
    return;
  }
  // A thin root is fitted afresh, from coordinates that are only scaled.
  Matrix draws = centred(t);
  Matrix slopes = centred(gradients);
  move(middle);
  if (stretches_.size() > 0) {
    const auto undo = [&](const Matrix& columns, const Vector& stretches) {
      return map_draws(columns, size(), cost(), workers,
                       [&](const BatchMatrix& some) { return stretched(some, stretches); });
    };
    draws = undo(draws, stretches_);
    slopes = undo(slopes, stretches_.cwiseInverse());
  }
  const Vector factors = balanced_scales(draws, slopes, growth);
  rescale(factors);
  if (size() <= kMostDense) return;
  draws.array().colwise() /= factors.array();
  slopes.array().colwise() *= factors.array();
  // Directions that are only noise look normal to draws that did not choose them.
  const Index half = t.cols() / 2;
  const Matrix found = unusual_directions(draws.leftCols(half), slopes.leftCols(half),
                                          std::min(kMostDirections, half / 4));
  const Spectrum within = balanced_covariance(found.transpose() * draws.rightCols(half),
                                              found.transpose() * slopes.rightCols(half), growth);
  if (!within.values.allFinite() || !(within.values.minCoeff() > 0)) return;
  directions_ = found * within.vectors;
  stretches_ = within.values.cwiseSqrt();
}

Matrix unusual_directions(const Matrix& t, const Matrix& gradients, Index most) {
  const Matrix residuals = centred(t + gradients);
  const Spectrum gram = spectrum(residuals.transpose() * residuals);
  // The draws themselves keep the directions apart where the residuals span too few.
  Matrix directions = residuals * gram.vectors.rightCols(most).rowwise().reverse();
  directions += 1e-9 * (1 + directions.norm()) * t.leftCols(most);
  for (Index k = 0; k < most; ++k) {
    for (Index j = 0; j < 2 * k; ++j) {
      directions.col(k) -= directions.col(j % k).dot(directions.col(k)) * directions.col(j % k);
    }
    directions.col(k).normalize();
  }
  return directions;
}

Framed::Framed(const Density& inner, Frame frame)
    : Density(inner.facts()),
      inner_(inner),
      frame_(std::move(frame)),
      log_volume_(frame_.log_volume()) {
  if (!facts_.differentiable) facts_.cost *= static_cast<double>(2 * continuous() + 1);
  facts_.cost += frame_.cost();
  facts_.differentiable = true;
}

Batch Framed::evaluate(const BatchMatrix& t, const Request& request) const {
  Request own = request;
  if (!inner_.facts().differentiable) own.gradient = nullptr;
  Batch values = inner_.evaluate(frame_.place(t), own);
  for (double& value : values) value += log_volume_;
  if (own.gradient != nullptr) {
    *own.gradient = frame_.pull(std::move(*own.gradient));
  } else if (request.gradient != nullptr) {
    *request.gradient = differences(t);
    mark_failures(values, request.gradient);
  }
  return values;
}

BatchMatrix Framed::differences(const BatchMatrix& t) const {
  constexpr double kStep = 1e-4;
  BatchMatrix gradient(continuous(), kLanes);
  for (Index i = 0; i < continuous(); ++i) {
    BatchMatrix moved = t;
    moved.row(i).array() += kStep;
    const Batch ahead = inner_.evaluate(frame_.place(moved), {});
    moved.row(i).array() -= 2 * kStep;
    const Batch behind = inner_.evaluate(frame_.place(moved), {});
    gradient.row(i) = (as_array(ahead) - as_array(behind)).transpose() / (2 * kStep);
  }
  return gradient;
}

}  // namespace elbo
