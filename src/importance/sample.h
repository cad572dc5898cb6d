// Quasi-random draws from a proposal, with their importance weights.
#pragma once

#include "importance/probes.h"

namespace elbo {

class Sample {
 public:
  // A `defended` sample takes a quarter of its batches from a stretched copy of the proposal, which
  // bounds the weights where the target has the heavier tails.
  explicit Sample(bool defended) : defended_(defended) {}

  // Continues the sequence of draws until there are this many batches.
  void extend(Index batches, const Proposal& proposal, const Target& target, Workers& workers);

  Index batches() const { return t_.cols() / kLanes; }
  const Matrix& coordinates() const { return t_; }
  const Vector& log_weights() const { return log_weights_; }
  Vector weights() const;
  Vector batch_weights() const;

  // The sd of the weights over their mean. By Cauchy and Schwarz, no mean under the proposal is off
  // by more than this many standard deviations.
  double weight_spread() const;
  // The sd of the log weights, from their upper half so that cliffs do not count.
  double log_spread() const;
  double log_evidence() const;
  // The importance-weighted bound (Burda, Grosse and Salakhutdinov, 2016) on blocks of `size`
  // draws. For one draw it is the proposal's ELBO. For more, it bounds that of the resampled
  // proposal.
  double bound(Index size) const;

  // Moves the proposal's mean and covariance to the target's, as far as these draws can tell.
  void match_moments(Proposal& proposal) const;

  // If the target is the proposal moved by b, the log weights are a + b't. Where least squares find
  // that so, this moves the proposal and keeps the residuals as log weights. It returns about how
  // many sds it may still be off, or infinity if it did nothing.
  double follow_shift(Proposal& proposal);

 private:
  bool defended_;
  Matrix t_;
  Vector log_weights_;
  Vector log_plain_weights_;  // those that would turn the draws into the plain proposal
};

}  // namespace elbo
