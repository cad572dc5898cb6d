// y has mean μ = exp(η) and variance μ + μ² / shape, and is counted `weight` times.
#pragma once

#include <cmath>
#include <vector>

#include "distributions/response.h"
#include "numeric/lane_math.h"

namespace elbo::ELBO_TARGET {

class NegativeBinomial {
 public:
  static constexpr ResponseTraits kTraits{ResponseTraits::Parameters::kDispersion};

  struct Row {
    Lanes y;
    Lanes weight;
  };

  explicit NegativeBinomial(const std::vector<double>& dispersion)
      : shape_(1 / (dispersion[0] * dispersion[0])), log_shape_(std::log(shape_)) {}

  ELBO_INLINE Row row(const Lanes& y, const Lanes& weight) const { return {y, weight}; }

  ELBO_INLINE Lanes log_kernel(const Row& row, const Lanes& eta) const {
    return row.weight * (row.y * eta - (row.y + shape_) * softplus(eta - log_shape_));
  }

  ELBO_INLINE Lanes log_normaliser(const Row& row) const {
    return row.weight * (log_rising_ratio(row.y) - lgamma(row.y + 1.0));
  }

 private:
  // log(Γ(y + shape) / (Γ(shape) shapeʸ)). For a large shape the two log gammas would cancel, so
  // their Stirling series are subtracted term by term.
  ELBO_INLINE Lanes log_rising_ratio(const Lanes& y) const {
    const Lanes total = y + shape_;
    if (shape_ < 1e4) return lgamma(total) - lgamma(shape_) - y * log_shape_;
    const Lanes ratio = y / shape_;
    const Lanes growth = select(ratio < 1.0, log1p_unit(min(ratio, 1.0)), log(1.0 + ratio));
    return (total - 0.5) * growth - y - ratio / (12.0 * total);
  }

  double shape_;
  double log_shape_;
};

}  // namespace elbo::ELBO_TARGET
