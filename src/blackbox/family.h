// A family of q with parameters φ: a map of normal noise for the continuous variables, times an
// independent categorical factor for each discrete one. The logits of those come last in φ.
// φ = 0 gives the standard normal and even categories.
#pragma once

#include "blackbox/density.h"
#include "blackbox/layers.h"

namespace elbo {

class Family {
 public:
  Family(const Density& density, Shape shape, const Matrix& directions = {}, bool turning = false);

  Shape shape() const { return shape_; }
  Index parameters() const { return first_logit_.back(); }
  Index logits() const { return first_logit_.back() - first_logit_.front(); }
  double cost() const {
    return 300 + sampler_.program().cost + 100 * static_cast<double>(logits());
  }
  // From noise to the continuous variables, as `Transported` takes it.
  const Machine& sampler() const { return sampler_; }

  // Replaces normal noise by draws, and returns log q at those.
  Batch draw(const Vector& phi, BatchMatrix& noise) const;
  // A row for each variable, which sum to log q. For a mean-field q, each is its variable's own.
  BatchMatrix log_parts(const Vector& phi, const BatchMatrix& x) const;
  // The gradient of log q in the continuous variables.
  BatchMatrix log_slope(const Vector& phi, const BatchMatrix& x) const;

  // Each adds a gradient in φ to `total`. This one is of the sampler's outputs times `weights`.
  void add_path_gradient(const Vector& phi, const BatchMatrix& noise, const BatchMatrix& weights,
                         Vector& total) const;
  // These are of the continuous or the discrete `log_parts` times `weights`, with x held still.
  void add_continuous_score(const Vector& phi, const BatchMatrix& x, const BatchMatrix& weights,
                            Vector& total) const;
  void add_discrete_score(const Vector& phi, const BatchMatrix& x, const BatchMatrix& weights,
                          Vector& total) const;

  // The inverse Fisher information times a gradient. It is exact for mean-field and full-rank q.
  // The other layers' information is taken as the identity, which it is near where they start.
  Vector natural_gradient(const Vector& phi, const Vector& gradient) const;
  // The last layer's lower triangular matrix, for a full-rank q or a flow.
  Matrix triangle(const Vector& phi) const;
  // The probability of each category of each discrete variable, in the places of their logits.
  Vector probabilities(const Vector& phi) const;
  // Sets the logits so that the given states, in columns, are the likely ones.
  void favour(const Matrix& states, Vector& phi) const;

 private:
  Index discrete() const { return count(first_logit_) - 1; }
  Vector log_probabilities(const Vector& phi, Index variable) const;

  Shape shape_;
  Index size_;  // of the continuous variables
  Machine sampler_;
  Machine scorer_;
  std::vector<Index> first_logit_;  // of each discrete variable, and then the end
};

}  // namespace elbo
