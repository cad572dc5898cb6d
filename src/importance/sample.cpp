#include "importance/sample.h"

#include <algorithm>
#include <cmath>

#include "importance/weights.h"
#include "numeric/dense.h"
#include "numeric/quasi_random.h"

namespace elbo {
namespace {

constexpr double kDefendedShare = 0.25;

// A stretch that costs about the same share of draws in any dimension.
double defensive_spread(const Proposal& proposal) {
  return 1 + 1.2 / std::sqrt(std::max(1.0, static_cast<double>(proposal.shapes.size())));
}

double quantile(Vector values, double probability) {
  const auto rank = static_cast<Index>(probability * static_cast<double>(values.size()));
  std::nth_element(values.data(), values.data() + rank, values.data() + values.size());
  return values[rank];
}

Vector sum_by_batch(const Vector& values) {
  return Eigen::Map<const Matrix>(values.data(), kLanes, values.size() / kLanes).colwise().sum();
}

// Keeps the part of an estimate that stands out from its noise: the non-negative garrote.
double denoised(double estimate, double noise) {
  return std::abs(estimate) > noise ? estimate - noise * noise / estimate : 0;
}

}  // namespace

void Sample::extend(Index batches, const Proposal& proposal, const Target& target,
                    Workers& workers) {
  constexpr Index kBlock = 4;  // batches that share the cost of starting the Sobol sequence
  const Index first = this->batches();
  const Index outer = proposal.outer;
  const double spread = defensive_spread(proposal);
  t_.conservativeResize(proposal.size(), batches * kLanes);
  log_weights_.conservativeResize(t_.cols());
  log_plain_weights_.conservativeResize(t_.cols());
  // The first coordinate chooses between the proposal and its stretched copy.
  const Matrix shared = normal_points({0, outer + 1}, {first, batches - first});
  const Index block = shared.cols() > 16 * kBlock ? 4 * kBlock : kBlock;
  target.run(workers, (shared.cols() + block - 1) / block, [&](Index task) {
    const Index size = std::min(block, shared.cols() - task * block);
    const Index start = (first + task * block) * kLanes;
    const Matrix own = normal_points({outer + 1, proposal.inner}, {start, size * kLanes});
    for (Index b = 0; b < size; ++b) {
      const auto scores = shared.col(task * block + b);
      Matrix t(proposal.size(), kLanes);
      t.topRows(outer) = scores.tail(outer).replicate(1, kLanes);
      t.bottomRows(proposal.inner) = own.middleCols(b * kLanes, kLanes);
      t = proposal.shape(t);
      if (defended_ && scores[0] > kUpperQuartile) t.topRows(count(proposal.shapes)) *= spread;

      const Vector plain = proposal.log_density(t);
      const Vector stretched = defended_ ? proposal.log_density(t, spread) : plain;
      const Batch values = target.at(proposal, t);
      t_.middleCols(start + b * kLanes, kLanes) = t;
      for (Index lane = 0; lane < kLanes; ++lane) {
        const double drawn = stretched[lane] +
                             std::log(kDefendedShare + (1 - kDefendedShare) *
                                                           std::exp(plain[lane] - stretched[lane]));
        log_weights_[start + b * kLanes + lane] = values[lane] - drawn;
        log_plain_weights_[start + b * kLanes + lane] = plain[lane] - drawn;
      }
    }
  });
}

Vector Sample::weights() const { return normalised_weights(log_weights_); }

Vector Sample::batch_weights() const { return sum_by_batch(weights()); }

double Sample::weight_spread() const {
  return std::sqrt(std::max(static_cast<double>(t_.cols()) * weights().squaredNorm() - 1, 0.0));
}

double Sample::log_spread() const {
  return quantile(log_weights_, 0.84) - quantile(log_weights_, 0.5);
}

double Sample::log_evidence() const { return log_mean_exp(log_weights_); }

double Sample::bound(Index size) const {
  const Index blocks = t_.cols() / size;
  double total = 0;
  for (Index b = 0; b < blocks; ++b) total += log_mean_exp(log_weights_.segment(b * size, size));
  return total / static_cast<double>(blocks);
}

double Sample::follow_shift(Proposal& proposal) {
  constexpr double kLargestResidual = 0.15;
  constexpr double kLongestShift = 4;
  const Index size = std::min(proposal.fitted(), t_.cols() / 2);
  Matrix design(1 + size, t_.cols());
  design << Matrix::Ones(1, t_.cols()), t_.topRows(size);
  const Vector fitted =
      inverse_from_cholesky(cholesky(design * design.transpose())) * (design * log_weights_);
  const Vector residuals = log_weights_ - design.transpose() * fitted;
  Vector shift = Vector::Zero(proposal.fitted());
  shift.head(size) = fitted.tail(size);
  const double noise = residuals.norm() / std::sqrt(static_cast<double>(t_.cols() - size));
  if (!(noise < kLargestResidual && shift.norm() < kLongestShift)) return kInfinity;
  proposal.transform(shift, Matrix::Identity(shift.size(), shift.size()));
  log_weights_ = residuals.array() + fitted[0] + shift.squaredNorm() / 2;
  // A curvature that is off by δ leaves residuals of sd δ / √2, and takes the shift δ too far.
  return std::sqrt(2.0) * noise * shift.norm();
}

// The same draws, weighted towards the proposal, have known moments. Subtracting those cancels most
// of the noise. Uneven weights are first tempered, so that the step rests on many draws.
void Sample::match_moments(Proposal& proposal) const {
  const Vector plain = normalised_weights(log_plain_weights_);
  Vector wanted = weights();
  if (!wanted.allFinite()) return;
  for (int halving = 0; halving < 6 && effective_size(wanted) < 0.2 * effective_size(plain);
       ++halving) {
    wanted = (wanted.array().pow(0.7) * (plain.array() + 1e-9 * wanted.array()).pow(0.3)).matrix();
    wanted /= wanted.sum();
  }
  const Vector difference = wanted - plain;
  const Index size = proposal.fitted();
  const Matrix t = t_.topRows(size);
  const Matrix weighted = t * difference.asDiagonal();
  Vector shift = weighted.rowwise().sum();
  Matrix covariance = weighted * t.transpose() - shift * shift.transpose();

  // Outer variables have one draw for each batch. Only free-form axes are likely to be far off, so
  // the many others must stand out more.
  const double inner_noise = difference.norm();
  const double outer_noise = sum_by_batch(difference).norm();
  for (Index i = 0; i < size; ++i) {
    const double noise = i < proposal.outer ? outer_noise / 2 : inner_noise;
    const bool free_form = i < count(proposal.shapes);
    shift[i] = denoised(shift[i], free_form ? noise / 2 : noise);
    for (Index j = 0; j <= i; ++j) {
      const double entry = denoised(covariance(i, j), free_form ? noise : 2.5 * noise);
      covariance(i, j) = covariance(j, i) = entry + (i == j ? 1 : 0);
    }
  }
  proposal.transform(shift, cholesky(clamp_eigenvalues(covariance, 0.3, 4)));
}

}  // namespace elbo
