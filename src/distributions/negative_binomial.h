// y has mean μ = exp(η) and variance μ + μ² / shape, and is counted `weight` times.
#pragma once

#include <cmath>
#include <vector>

#include "distributions/response.h"
#include "numeric/lane_math.h"

namespace elbo::ELBO_TARGET {

template <class T>
ELBO_INLINE T negative_binomial_log_kernel(const T& y, const T& log_mean, const T& shape,
                                           const T& log_shape) {
  return y * log_mean - (y + shape) * softplus(log_mean - log_shape);
}

// log(Γ(y + shape) / (Γ(shape) shapeʸ y!)). For a large shape the first two log gammas would
// cancel, so their Stirling series are subtracted term by term.
template <class T>
ELBO_INLINE T negative_binomial_log_normaliser(const T& y, const T& shape, const T& log_shape) {
  const T total = y + shape;
  const T ratio = y / shape;
  return select(shape < 1e4, lgamma(total) - lgamma(shape) - y * log_shape,
                (total - 0.5) * log1p(ratio) - y - ratio / (12.0 * total)) -
         lgamma(y + 1.0);
}

class NegativeBinomial {
 public:
  static constexpr ResponseTraits kTraits{true};

  struct Row {
    Lanes y;
    Lanes weight;
  };

  explicit NegativeBinomial(const std::vector<double>& dispersion)
      : shape_(1 / (dispersion[0] * dispersion[0])), log_shape_(std::log(shape_)) {}

  ELBO_INLINE Row row(const Lanes& y, const Lanes& weight) const { return {y, weight}; }

  ELBO_INLINE Lanes log_kernel(const Row& row, const Lanes& eta) const {
    return row.weight * negative_binomial_log_kernel<Lanes>(row.y, eta, shape_, log_shape_);
  }

  ELBO_INLINE Lanes log_normaliser(const Row& row) const {
    return row.weight * negative_binomial_log_normaliser<Lanes>(row.y, shape_, log_shape_);
  }

 private:
  double shape_;
  double log_shape_;
};

}  // namespace elbo::ELBO_TARGET
