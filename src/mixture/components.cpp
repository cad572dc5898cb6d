#include "mixture/components.h"

#include <cmath>
#include <numeric>

#include "numeric/dense.h"
#include "numeric/lane_math.h"

namespace elbo {
namespace {

double log_gamma(double x) { return portable::lgamma(portable::Lanes(x)).batch()[0]; }
double digamma(double x) { return portable::digamma(portable::Lanes(x)).batch()[0]; }

// Sets E log share under the posterior of Dirichlet(1, ..., 1) shares, and returns the log marginal
// likelihood of their counts.
template <class Counts, class Logs>
double update_shares(const Counts& counts, Logs&& logs) {
  const auto size = static_cast<double>(counts.size());
  const double whole = digamma(counts.sum() + size);
  double evidence = log_gamma(size) - log_gamma(counts.sum() + size);
  for (Index j = 0; j < counts.size(); ++j) {
    logs[j] += digamma(counts[j] + 1) - whole;
    evidence += log_gamma(counts[j] + 1);
  }
  return evidence;
}

// Given x'M x, the missing numbers are normal. `regression` takes (1, seen numbers, zeros) to their
// means.
struct Conditional {
  Matrix regression;
  Matrix covariance;
  double log_volume;

  Conditional(const Matrix& form, const std::vector<Index>& missing)
      : regression(count(missing), form.cols()) {
    Matrix precision(count(missing), count(missing));
    for (Index a = 0; a < count(missing); ++a) regression.row(a) = 2 * form.row(missing[a]);
    for (Index a = 0; a < count(missing); ++a) {
      precision.col(a) = -regression.col(missing[a]);
      regression.col(missing[a]).setZero();
    }
    const Matrix root = cholesky(precision);
    covariance = inverse_from_cholesky(root);
    regression = covariance * regression;
    log_volume =
        static_cast<double>(missing.size()) * kLogRootTwoPi - root.diagonal().array().log().sum();
  }

  // Takes (1, seen numbers, zeros) to the same with the means filled in.
  Matrix filling(const std::vector<Index>& missing) const {
    Matrix fill = Matrix::Identity(regression.cols(), regression.cols());
    for (Index a = 0; a < count(missing); ++a) fill.row(missing[a]) = regression.row(a);
    return fill;
  }
};

}  // namespace

Index MixtureModel::own() const {
  return 1 + numbers + 2 * count_means.size() +
         std::accumulate(levels.begin(), levels.end(), Index{0});
}

// The prior of Fraley and Raftery (2007): each component is expected to fill its share of the
// data's volume.
Components::Components(const MixtureModel& model, Covariance covariance, Index size)
    : model_(&model), covariance_(covariance), size_(size) {
  const Index d = model.numbers;
  const bool diagonal = covariance == Covariance::kDiagonal;
  for (Index a = 1; a <= d; ++a) {
    for (Index b = diagonal ? a : 1; b <= a; ++b) pairs_.emplace_back(a, b);
  }
  const double expected = model.process ? 3 : static_cast<double>(size);
  const Matrix spread = diagonal ? Matrix(model.spread.diagonal().asDiagonal()) : model.spread;
  prior_ = {Vector::Zero(d), 0.05,
            spread / std::pow(expected, 2 / std::max(1.0, static_cast<double>(d))),
            static_cast<double>(diagonal ? 1 : d) + 2};
}

Matrix Components::unpack(const Eigen::Ref<const Eigen::RowVectorXd>& row,
                          bool coefficients) const {
  const Index size = 1 + model_->numbers;
  Matrix matrix = Matrix::Zero(size, size);
  matrix.col(0) = row.head(size);
  for (Index p = 0; p < count(pairs_); ++p)
    matrix(pairs_[p].first, pairs_[p].second) = row[model_->own() + p];
  if (coefficients) return (matrix + matrix.transpose()) / 2;
  return matrix.selfadjointView<Eigen::Lower>();
}

void Components::pack(const Matrix& matrix, bool coefficients,
                      Eigen::Ref<Eigen::RowVectorXd> row) const {
  const auto entry = [&](Index a, Index b) {
    return (coefficients && a != b ? 2 : 1) * matrix(a, b);
  };
  for (Index a = 0; a < matrix.rows(); ++a) row[a] = entry(a, 0);
  for (Index p = 0; p < count(pairs_); ++p)
    row[model_->own() + p] = entry(pairs_[p].first, pairs_[p].second);
}

double Components::update(const RowMatrix& sums) {
  sums_ = sums;
  coefficients_.setZero(size_, features());
  const double normals = update_normals();
  return normals + update_discrete() + update_weights();
}

// The log of the Wishart's normalising integral, less a constant.
double Components::log_wishart_mass(const NormalWishart& normal) const {
  double mass = -normal.freedom * cholesky(normal.scatter / 2).diagonal().array().log().sum();
  for (Index a = 0; a < model_->numbers; ++a) {
    mass += log_gamma(
        (normal.freedom - static_cast<double>(covariance_ == Covariance::kDiagonal ? 0 : a)) / 2);
  }
  return mass;
}

double Components::update_normals() {
  const Index d = model_->numbers;
  const auto dimension = static_cast<double>(d);
  const bool diagonal = covariance_ == Covariance::kDiagonal;
  normals_.assign(size_, prior_);
  NormalWishart pooled = prior_;
  double evidence = 0;
  for (Index k = 0; k < size_; ++k) {
    const Matrix moments = unpack(sums_.row(k), false);
    NormalWishart& normal = normals_[k];
    normal.strength += moments(0, 0);
    normal.freedom += moments(0, 0);
    normal.mean = moments.col(0).tail(d) / normal.strength;
    Matrix within =
        moments.bottomRightCorner(d, d) - normal.strength * normal.mean * normal.mean.transpose();
    if (diagonal) within = Matrix(within.diagonal().asDiagonal());
    normal.scatter += within;
    pooled.scatter += within;
    pooled.freedom += moments(0, 0);
    evidence += dimension *
                (std::log(prior_.strength / normal.strength) / 2 - moments(0, 0) * kLogRootTwoPi);
  }
  for (Index k = 0; k < size_; ++k) {
    NormalWishart& normal = normals_[k];
    if (covariance_ == Covariance::kShared)
      std::tie(normal.scatter, normal.freedom) = std::pair(pooled.scatter, pooled.freedom);
    if (k == 0 || covariance_ != Covariance::kShared)
      evidence += log_wishart_mass(normal) - log_wishart_mass(prior_);
    const Matrix root = cholesky(normal.scatter / 2);
    double log_determinant = -2 * root.diagonal().array().log().sum();
    for (Index a = 0; a < d; ++a)
      log_determinant += digamma((normal.freedom - static_cast<double>(diagonal ? 0 : a)) / 2);
    Matrix offsets(d, 1 + d);
    offsets << -normal.mean, Matrix::Identity(d, d);
    offsets = solve_lower(root, offsets);
    Matrix form = -normal.freedom / 4 * offsets.transpose() * offsets;
    form(0, 0) += (log_determinant - dimension / normal.strength) / 2 - dimension * kLogRootTwoPi;
    pack(form, true, coefficients_.row(k));
  }
  return evidence;
}

double Components::update_discrete() {
  double evidence = 0;
  for (Index k = 0; k < size_; ++k) {
    Index at = 1 + model_->numbers;
    for (Index j = 0; j < model_->count_means.size(); ++j, at += 2) {
      const double prior_rate = 1 / model_->count_means[j];
      const double shape = 1 + sums_(k, at + 1);
      const double rate = prior_rate + sums_(k, at);
      coefficients_(k, at) = -shape / rate;
      coefficients_(k, at + 1) = digamma(shape) - std::log(rate);
      evidence += log_gamma(shape) - shape * std::log(rate) + std::log(prior_rate);
    }
    for (const Index levels : model_->levels) {
      evidence +=
          update_shares(sums_.row(k).segment(at, levels), coefficients_.row(k).segment(at, levels));
      at += levels;
    }
  }
  return evidence;
}

// A process of concentration one breaks a uniform share off what is left of the stick (Blei and
// Jordan, 2006).
double Components::update_weights() {
  if (!model_->process) return update_shares(sums_.col(0), coefficients_.col(0));
  double evidence = 0;
  for (Index k = 0; k + 1 < size_; ++k) {
    Eigen::Vector2d logs = Eigen::Vector2d::Zero();
    evidence +=
        update_shares(Eigen::Vector2d(sums_(k, 0), sums_.col(0).tail(size_ - k - 1).sum()), logs);
    coefficients_(k, 0) += logs[0];
    coefficients_.col(0).tail(size_ - k - 1).array() += logs[1];
  }
  return evidence;
}

RowMatrix Components::coefficients_without(const std::vector<Index>& missing) const {
  RowMatrix result = coefficients_;
  for (Index k = 0; k < size_ && !missing.empty(); ++k) {
    const Matrix form = unpack(result.row(k), true);
    const Conditional conditional(form, missing);
    const Matrix fill = conditional.filling(missing);
    Matrix reduced = fill.transpose() * form * fill;
    reduced(0, 0) += conditional.log_volume;
    pack(reduced, true, result.row(k));
  }
  return result;
}

void Components::impute(const std::vector<Index>& missing, RowMatrix& sums) const {
  for (Index k = 0; k < size_ && !missing.empty(); ++k) {
    const Conditional conditional(unpack(coefficients_.row(k), true), missing);
    const Matrix fill = conditional.filling(missing);
    Matrix moments = fill * unpack(sums.row(k), false) * fill.transpose();
    for (Index a = 0; a < count(missing); ++a) {
      for (Index b = 0; b < count(missing); ++b)
        moments(missing[a], missing[b]) += sums(k, 0) * conditional.covariance(a, b);
    }
    pack(moments, false, sums.row(k));
  }
}

}  // namespace elbo
