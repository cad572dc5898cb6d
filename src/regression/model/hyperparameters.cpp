#include "regression/model/hyperparameters.h"

#include <cmath>
#include <utility>

#include "distributions/priors.h"
#include "numeric/dense.h"

namespace elbo {
namespace {

using Parameters = ResponseTraits::Parameters;

Index term_size(Index width) { return width * (width + 1) / 2; }

// Writes one term's Cholesky factor and returns its log prior: half Student-t scales and an LKJ(1)
// correlation matrix, under which the partial correlations are independent betas (Lewandowski,
// Kurowicka and Joe, 2009).
double term_root(const double* raw, Eigen::Ref<Matrix> root) {
  const Index width = root.rows();
  const double* partial = raw + width;
  double log_prior = 0;
  for (Index i = 0; i < width; ++i) {
    double remaining = std::exp(raw[i]);
    log_prior += half_student3_log_density(remaining, kPriorScale) + raw[i];
    for (Index j = 0; j < i; ++j, ++partial) {
      const double cosh = std::cosh(*partial);
      const double log_slope = -2 * std::log(cosh);  // of tanh, which is also log(1 - tanh²)
      log_prior += symmetric_beta_log_density(log_slope, static_cast<int>(width - j)) + log_slope;
      root(i, j) = remaining * std::tanh(*partial);
      remaining /= cosh;
    }
    root(i, i) = remaining;
  }
  return log_prior;
}

}  // namespace

Hyperparameters::Hyperparameters(const Layout& layout, ResponseTraits traits,
                                 std::vector<double> threshold_means)
    : layout_(layout), traits_(traits), threshold_means_(std::move(threshold_means)) {
  for (const FactorSize& factor : layout.sizes) {
    for (const Index width : factor.terms) covariance_size_ += term_size(width);
  }
  if (traits.parameters == Parameters::kDispersion) family_size_ = 1;
  if (traits.parameters == Parameters::kThresholds) family_size_ = count(threshold_means_) - 1;
}

Vector Hyperparameters::scale_indicator() const {
  Vector indicator = Vector::Zero(size());
  Index at = 0;
  for (const FactorSize& factor : layout_.sizes) {
    for (const Index width : factor.terms) {
      indicator.segment(at, width).setOnes();
      at += term_size(width);
    }
  }
  return indicator;
}

Vector Hyperparameters::start() const {
  Vector theta = std::log(0.5) * scale_indicator();
  for (Index j = 0; j < family_size_; ++j) {
    theta[covariance_size_ + j] = std::log(traits_.parameters == Parameters::kDispersion
                                               ? 0.6
                                               : threshold_means_[j + 1] - threshold_means_[j]);
  }
  return theta;
}

Hyperparameters::Roots Hyperparameters::roots(const Vector& theta) const {
  Roots result;
  const double* raw = theta.data();
  for (const FactorSize& factor : layout_.sizes) {
    Matrix& root = result.lower.emplace_back(Matrix::Zero(factor.width(), factor.width()));
    Index at = 0;
    for (const Index width : factor.terms) {
      result.log_prior += term_root(raw, root.block(at, at, width, width));
      raw += term_size(width);
      at += width;
    }
  }
  return result;
}

std::vector<Matrix> Hyperparameters::covariances(const Vector& theta) const {
  std::vector<Matrix> result = roots(theta).lower;
  for (Matrix& each : result) each = each * each.transpose();
  return result;
}

Theta Hyperparameters::at(const Vector& theta) const {
  const Roots factors = roots(theta);
  Theta result;
  result.log_covariance_prior = factors.log_prior;
  for (Index f = 0; f < count(factors.lower); ++f) {
    const Matrix precision = inverse_from_cholesky(factors.lower[f]);
    result.precision.emplace_back(precision.data(), precision.data() + precision.size());
    result.log_root_precision -= static_cast<double>(layout_.sizes[f].levels) *
                                 factors.lower[f].diagonal().array().log().sum();
  }
  gather_chain(result);
  set_family(theta.tail(family_size_), result);
  return result;
}

void Hyperparameters::gather_chain(Theta& theta) const {
  const Index width = layout_.chain_width;
  theta.chain_precision.assign(width * width, 0.0);
  Eigen::Map<Matrix> whole(theta.chain_precision.data(), width, width);
  for (const Layout::Placement& link : layout_.chain) {
    whole.block(link.first, link.first, link.width, link.width) =
        Eigen::Map<const Matrix>(theta.precision[link.factor].data(), link.width, link.width);
  }
}

// The thresholds' common shift is the first coefficient, so that it can trade off against the group
// effects as an intercept does. Centring them on their prior means makes the two priors
// independent.
void Hyperparameters::set_family(const Vector& raw, Theta& theta) const {
  if (traits_.parameters == Parameters::kDispersion) {
    const double dispersion = std::exp(raw[0]);
    theta.family = {dispersion};
    theta.log_family_prior = exponential_log_density(dispersion) + raw[0];
    if (traits_.proportional) theta.site_scale = 1 / (dispersion * dispersion);
  } else if (traits_.parameters == Parameters::kThresholds) {
    theta.family = {0.0};
    for (Index j = 0; j < raw.size(); ++j) {
      theta.family.push_back(theta.family.back() + std::exp(raw[j]));
    }
    const double shift = (as_vector(threshold_means_) - as_vector(theta.family)).mean();
    theta.log_family_prior =
        raw.sum() - normal_log_density(0, 1 / std::sqrt(coefficient_precision()[0]));
    for (Index k = 0; k < count(theta.family); ++k) {
      theta.family[k] += shift;
      theta.log_family_prior +=
          normal_log_density(theta.family[k] - threshold_means_[k], kPriorScale);
    }
  }
}

std::vector<double> Hyperparameters::family(const Vector& theta) const {
  Theta result;
  set_family(theta.tail(family_size_), result);
  return result.family;
}

Vector Hyperparameters::coefficient_precision() const {
  Vector precision = Vector::Constant(layout_.coefficients, 1 / (kPriorScale * kPriorScale));
  if (!threshold_means_.empty()) precision[0] *= static_cast<double>(threshold_means_.size());
  return precision;
}

double Hyperparameters::expected_log_density(const Theta& theta,
                                             const std::vector<Matrix>& second_moments) {
  double total = theta.log_root_precision;
  for (Index f = 0; f < count(second_moments); ++f) {
    const Eigen::Map<const Vector> moments(second_moments[f].data(), second_moments[f].size());
    total -= as_vector(theta.precision[f]).dot(moments) / 2;
  }
  return total;
}

}  // namespace elbo
