// Trains an autoencoder by reparameterised minibatch gradients. Where that leaves a linear model
// biased, its decoder is then taken to the top of the likelihood.
#pragma once

#include "factor/autoencoder.h"

namespace elbo {

struct Training {
  Vector intercepts;  // where they start
  Index batch_rows;
  Index max_iterations;
  double tolerance;
  std::uint64_t seed;
};

struct Trained {
  Vector weights;
  Report report;
};

Trained train(const Autoencoder& autoencoder, const FactorRows& rows, const Training& training,
              Workers& workers);

// Each row's bound, from `batches` × 8 draws.
Vector row_bounds(const Autoencoder& autoencoder, const FactorRows& rows, Index size,
                  const Vector& weights, Index batches, Workers& workers);

// For each column of a linear model, the information about its loadings, intercept and any log sd:
// the sum over rows of the outer products of their gradients, plus the prior's.
std::vector<Matrix> column_information(const Autoencoder& autoencoder, const FactorRows& rows,
                                       const Vector& weights, Workers& workers);

}  // namespace elbo
