// Coordinates t in which a Gaussian is standard: x = centre + root × t. Discrete variables pass
// through.
#pragma once

#include "blackbox/density.h"

namespace elbo {

// Frames of more variables than this are thin.
inline constexpr Index kMostDense = 300;

// The root is dense and lower triangular, or *thin*: diag(scale) (I + U diag(stretches - 1) U'),
// for a few orthonormal directions U.
class Frame {
 public:
  Frame(const GraphKernels& kernels, Vector centre, Vector scale);

  Index size() const { return centre_.size(); }
  bool is_dense() const { return root_.size() > 0; }
  const Vector& centre() const { return centre_; }
  Matrix root() const;
  double log_volume() const;
  double cost() const;

  BatchMatrix place(BatchMatrix t) const;
  Matrix place(const Matrix& t, Workers& workers) const;
  BatchMatrix whiten(BatchMatrix x) const;
  // Turn a gradient in x into one in t, and back.
  BatchMatrix pull(BatchMatrix gradient) const;
  BatchMatrix push(BatchMatrix gradient) const;

  // Each changes to coordinates t', where t = shift + t', diag(factors) t' or lower × t'.
  // A thin frame's directions stay as they are, so `rescale` is exact only without them.
  void move(const Vector& shift);
  void rescale(const Vector& factors);
  void reshape(const Matrix& lower);

  // The frame with the same centre and conditional sds, and no correlation.
  Frame diagonal() const;

  // Fits the frame to draws t and the log density's gradients there, by minimising the Fisher
  // divergence. For a Gaussian that is exact even from
  // draws that do not yet cover it. No sd exceeds the draws' own by more than `growth` times.
  void refit(const Matrix& t, const Matrix& gradients, double growth, Workers& workers);

 private:
  BatchMatrix stretched(BatchMatrix t, const Vector& stretches) const;

  const GraphKernels* kernels_;
  Vector centre_;
  Vector scale_;
  Matrix root_;
  Matrix directions_;
  Vector stretches_;
};

// The `most` orthonormal directions in which gradients differ most from a standard normal's, -t.
Matrix unusual_directions(const Matrix& t, const Matrix& gradients, Index most);

// `inner` in a frame's coordinates. If it has no gradient, this takes central differences, for
// which those coordinates give the right step.
class Framed final : public Density {
 public:
  Framed(const Density& inner, Frame frame);
  Batch evaluate(const BatchMatrix& t, const Request& request) const override;

 private:
  BatchMatrix differences(const BatchMatrix& t) const;

  const Density& inner_;
  Frame frame_;
  double log_volume_;
};

// log N(t; 0, I) for each column.
template <class Points>
auto standard_log_density(const Points& t) {
  return (-0.5 * t.colwise().squaredNorm().array() - static_cast<double>(t.rows()) * kLogRootTwoPi)
      .eval();
}

}  // namespace elbo
