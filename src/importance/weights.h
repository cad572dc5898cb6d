// Importance weights and what they say about the proposal.
#pragma once

#include "numeric/eigen.h"

namespace elbo {

double log_mean_exp(const Eigen::Ref<const Vector>& values);

double log_sum_exp(const Eigen::Ref<const Vector>& values);

// Weights that sum to one.
Vector normalised_weights(const Vector& log_weights);

inline double effective_size(const Vector& weights) { return 1 / weights.squaredNorm(); }

// The shape k of a generalised Pareto distribution fitted to the largest weights. Above 0.7, a few
// draws decide the answer (Vehtari, Simpson, Gelman, Yao and Gabry, 2024).
double pareto_shape(const Vector& log_weights);

// Returns k, and replaces the largest weights by that distribution's quantiles.
double smooth_tail(Vector& weights);

// One observation's leave-one-out estimates, from its log likelihood under each posterior draw.
struct LeftOut {
  double log_density;
  double fitted_log_density;
  double error;  // the Monte Carlo sd of the first
  double pareto_shape;
  double effective_draws;
};

LeftOut leave_out(const Eigen::Ref<const Vector>& log_likelihoods);

// The log normaliser of p, from log(p / q) at draws of p and at draws of q (Meng and Wong, 1996).
double bridged_log_evidence(const Vector& at_target, const Vector& at_proposal);

// How often each draw comes up when `size` are picked at even steps through the weights.
Eigen::VectorXi systematic_counts(const Vector& weights, Index size);

}  // namespace elbo
