// Fits one q, from one start.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "blackbox/frame.h"
#include "blackbox/gradients.h"

namespace elbo {

struct Method {
  // If none is named, q is the richest Gaussian that is cheap.
  std::optional<Shape> shape;
  Estimator estimator;
  Optimizer optimizer = Optimizer::kLbfgs;
  Index batch_rows = 0;  // zero for all
  bool correct = true;   // a q that will be corrected need not be exactly at its optimum
  Index max_iterations = 1000;
  double tolerance = 1e-3;
  std::uint64_t seed = 0;

  // The default method, with the same limits and seed.
  Method plain(const Density& density) const;
};

// The distribution of frame.place(t), for t from the family at φ.
struct Variational {
  Frame frame;
  std::shared_ptr<const Family> family;
  Vector phi;
  std::vector<double> trace;
  bool converged = false;

  // A Gaussian q is all in its frame, and its continuous φ is zero.
  bool is_gaussian() const {
    return family->shape() == Shape::kMeanField || family->shape() == Shape::kFullRank;
  }

  Matrix draws(const Matrix& noise, Workers& workers) const;
  Vector log_weights(const Density& density, const Matrix& noise, Workers& workers) const;
  // The ELBO, from draws that the fit has not seen. Where the density is zero, q is cut off too.
  double bound(const Density& density, Workers& workers) const;
};

// The Gaussian of a frame, as it stands. `states` are likely values of the discrete variables.
Variational gaussian(const Density& density, const Frame& frame, const Matrix& states);

// Maximises Rényi's bound, for α of a half or more.
Variational maximise_bound(const Density& density, const Frame& start, const Matrix& states,
                           const Method& method, Workers& workers);

// Minimises the divergence, for α below a half, from weighted draws of the posterior.
Variational cover(const Density& density, const Matrix& draws, const Vector& weights,
                  const Method& method, Workers& workers);

}  // namespace elbo
