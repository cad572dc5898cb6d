#include "importance/probes.h"

#include <algorithm>
#include <cmath>

#include "importance/weights.h"
#include "numeric/quasi_random.h"

namespace elbo {
namespace {

// A slice through the centre misses how the target changes on average, so each probe spreads its
// lanes over the inner axes by ±1. Free-form axes may end in a cliff, and stay at the centre.
Matrix lane_offsets(const Proposal& proposal) {
  Matrix t = Matrix::Zero(proposal.size(), kLanes);
  const Index normal = proposal.size() - count(proposal.shapes);
  t.bottomRows(normal) = standardised_points({0, normal}, kLanes).array().sign();
  return t;
}

Vector probe(const Proposal& proposal, const Target& target, Matrix offsets, Index axis,
             double distance) {
  offsets.row(axis).array() += distance;
  return as_array(target.at(proposal, offsets));
}

struct Trail {
  std::vector<double> knots;
  std::vector<double> log_densities;
};

// Walks outwards in growing steps until the density has fallen by a factor of e¹⁴.
Trail walk(const std::function<double(double)>& log_density, double direction) {
  Trail trail;
  double top = 0;
  for (int step = 1; step <= 24; ++step) {
    trail.knots.push_back(direction * 2 * std::sinh(step / 6.0));
    trail.log_densities.push_back(log_density(trail.knots.back()));
    top = std::max(top, trail.log_densities.back());
    if (!(trail.log_densities.back() > top - 14)) break;
  }
  return trail;
}

}  // namespace

void Target::run(Workers& workers, Index tasks, const std::function<void(Index)>& task) const {
  if (concurrent) {
    workers.for_each(tasks, task);
    return;
  }
  for (Index i = 0; i < tasks; ++i) task(i);
}

Batch Target::at(const Proposal& proposal, const Matrix& t) const {
  const Matrix x = proposal.place(t);
  Batch values = log_density(x.col(0).head(proposal.outer), x.bottomRows(proposal.inner));
  for (double& value : values) value = std::isfinite(value) ? value : -kInfinity;
  return values;
}

bool recentre(Proposal& proposal, const std::vector<Index>& axes, const Target& target,
              Workers& workers) {
  const Matrix offsets = lane_offsets(proposal);
  Vector values(2 * count(axes) + 1);
  for (int iteration = 0; iteration < 20; ++iteration) {
    target.run(workers, values.size(), [&](Index i) {
      const double distance = i == 0 ? 0 : (i % 2 == 1 ? 1 : -1);
      values[i] = probe(proposal, target, offsets, i == 0 ? 0 : axes[(i - 1) / 2], distance).mean();
    });
    if (!values.allFinite()) return false;
    double longest = 0;
    for (Index j = 0; j < count(axes); ++j) {
      const double ahead = values[2 * j + 1];
      const double behind = values[2 * j + 2];
      const double curvature = std::max(2 * values[0] - ahead - behind, 0.5);
      // No variable moves by more than one, beyond which the curvature means little.
      const double limit = 1 / proposal.axes.col(axes[j]).head(proposal.outer).norm();
      const double step = std::clamp((ahead - behind) / 2 / curvature, -limit, limit);
      proposal.transform_axis(axes[j], step, 1 / std::sqrt(std::min(curvature, 4.0)));
      longest = std::max(longest, std::abs(step));
    }
    if (longest < 0.3) return true;
  }
  return false;
}

void profile(Proposal& proposal, const std::vector<Index>& axes, const Target& target,
             Workers& workers) {
  if (axes.empty()) return;
  const Matrix offsets = lane_offsets(proposal);
  const Vector at_centre = probe(proposal, target, offsets, 0, 0);
  std::vector<Trail> trails(2 * axes.size());
  target.run(workers, count(trails), [&](Index i) {
    const auto log_ratio = [&](double distance) {
      return log_mean_exp(probe(proposal, target, offsets, axes[i / 2], distance) - at_centre);
    };
    trails[i] = walk(log_ratio, i % 2 == 0 ? -1 : 1);
  });
  for (Index j = 0; j < count(axes); ++j) {
    const auto join = [&](std::vector<double> Trail::*field) {
      const std::vector<double>& left = trails[2 * j].*field;
      const std::vector<double>& right = trails[2 * j + 1].*field;
      std::vector<double> whole(left.rbegin(), left.rend());
      whole.push_back(0);
      whole.insert(whole.end(), right.begin(), right.end());
      return whole;
    };
    Axis& shape = proposal.shapes[axes[j]] = Axis(join(&Trail::knots), join(&Trail::log_densities));
    proposal.transform_axis(axes[j], shape.location(), shape.scale());
  }
}

}  // namespace elbo
