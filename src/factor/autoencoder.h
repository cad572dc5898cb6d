// Latent factors z ~ normal(0, I) behind the columns of each row, and an encoder q(z | x), as one
// graph. A batch is one row, with eight draws of z in its lanes.
#pragma once

#include <cstdint>
#include <vector>

#include "graph/machine.h"
#include "importance/report.h"
#include "numeric/workers.h"

namespace elbo {

// As in factanal(), a numeric column keeps this share of its variance as noise.
inline constexpr double kLeastVariance = 0.005;

// The columns are standardised numbers, then binary ones, then counts.
struct FactorModel {
  Index numbers;
  Index binaries;
  Index counts;
  Index factors;
  Index hidden;  // units in the hidden layers, or zero for a linear model

  Index columns() const { return numbers + binaries + counts; }
  // The weights start with the decoder's last layer: columns × this, the intercepts, and the
  // numbers' log sds.
  Index last_inputs() const { return hidden > 0 ? hidden : factors; }
  Index last_layer() const { return columns() * (last_inputs() + 1) + numbers; }
  // Of every weight. It keeps separated items finite, yet hardly moves those that few people fail.
  double prior_precision() const { return hidden > 0 ? 1 / 25.0 : 1 / 400.0; }
};

struct FactorRows {
  Eigen::Map<const Matrix> values;  // a column for each row, with NaN where it is missing
  Vector centres;  // these standardise what the encoder sees, which for a count is log(1 + y)
  Vector scales;
};

class Autoencoder {
 public:
  Autoencoder(const FactorModel& model, const GraphKernels& kernels);

  const FactorModel& model() const { return model_; }
  const GraphKernels& kernels() const { return kernels_; }
  Index weights() const { return machine_.program().settings; }
  double cost() const { return machine_.program().cost + 3 * static_cast<double>(weights()); }

  // The importance-weighted bound on row i's log density (Burda, Grosse and Salakhutdinov, 2016),
  // from `batches` × 8 draws. With one batch, `gradient` may be given to add to.
  double bound(const FactorRows& rows, Index i, const Vector& weights, std::uint64_t seed,
               Index batches, Vector* gradient) const;

  // The encoder's mean for row i, and then the linear predictor of each column there.
  Vector encode(const FactorRows& rows, Index i, const Vector& weights) const;

 private:
  BatchMatrix inputs(const FactorRows& rows, Index i) const;

  FactorModel model_;
  const GraphKernels& kernels_;
  Machine machine_;
};

}  // namespace elbo
