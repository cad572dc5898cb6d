// A linear model's likelihood, with each row's factors integrated out by adaptive quadrature.
// The nodes stay put between calls to recentre(), so that the value is a
// smooth function of the weights and the gradient is exactly its own.
#pragma once

#include <vector>

#include "factor/autoencoder.h"
#include "optimize/stochastic.h"

namespace elbo {

// A rule for ∫ f(ξ) dξ, where f is near to a standard normal density.
struct Nodes {
  Matrix points;  // in columns, and in whole batches
  Vector log_volumes;
};

// `weights` is always the decoder's layer alone. `rows` must outlive this.
class MarginalLikelihood {
 public:
  MarginalLikelihood(const FactorModel& model, const FactorRows& rows, const GraphKernels& kernels,
                     Workers& workers);

  Index distinct_rows() const { return count(distinct_); }

  // Lays each row's nodes over its posterior's mode and curvature. Returns the root mean square of
  // how far the modes moved, in posterior sds.
  double recentre(const Vector& weights);

  // Takes four times the nodes, or returns false if that would cost too much.
  bool add_nodes();

  // The log likelihood, less a constant.
  Estimate evaluate(const Vector& weights) const;

  // Roughly each weight's information as of recentre(), had the factors been seen.
  const Vector& information() const { return information_; }

 private:
  struct Distinct {
    Index row;
    double times;
  };

  class Decoder;

  Index affordable_nodes() const;
  double find_mode(const Decoder& decoder, Index i, Vector& curvatures);
  double batch_cost() const;

  FactorModel model_;
  const FactorRows& rows_;
  const GraphKernels& kernels_;
  Workers& workers_;
  std::vector<Distinct> distinct_;
  std::vector<Nodes> rules_;  // rows take turns with these, so that their errors cancel
  Matrix modes_;              // a column for each distinct row
  Matrix roots_;              // likewise, each a triangular root of the posterior's covariance
  Vector information_;
};

}  // namespace elbo
