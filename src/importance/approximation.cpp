#include "importance/approximation.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "importance/weights.h"
#include "numeric/quasi_random.h"

namespace elbo {
namespace {

using Kind = Approximation::Kind;

constexpr Index kDraws = 4096;
constexpr Index kMostDraws = 12288;
constexpr Index kBoundBlock = 128;
constexpr double kCloseSpread = 0.25;
// Log weights that spread this much leave under a tenth of the draws effective.
constexpr double kHopelessSpread = 1.6;

// What a weighted sample should reach, and the work that it may spend on that.
struct Goal {
  double draws;
  double batches;  // for one outer variable
  double work;
};
constexpr Goal kPrecise{6000, 600, 1e8};
constexpr Goal kGood{3000, 250, 1e9};
constexpr Goal kAdequate{800, 100, 3e10};
constexpr Goal kLeast{400, 50, 0};

// Among many outer variables the worst error is larger, and their correlations have skewed tails.
constexpr Goal kAdequateForMany{800, 500, 3e10};

bool meets(const Sample& sample, const Proposal& proposal, const Goal& goal) {
  const double outer = std::sqrt(static_cast<double>(std::min<Index>(proposal.outer, 9)));
  return effective_size(sample.weights()) >= goal.draws &&
         effective_size(sample.batch_weights()) >= goal.batches * outer;
}

class Approximator {
 public:
  Approximator(Proposal proposal, Sample first_look, const Target& target, Effort effort,
               Workers& workers)
      : result_{Kind::kWeighted,
                std::move(proposal),
                std::move(first_look),
                {},
                kNaN,
                kNaN,
                kNaN,
                true},
        target_(target),
        batch_cost_(effort.batch_cost),
        most_batches_(effort.most_batches),
        workers_(workers) {}

  Approximation run() {
    // Two free-form axes can make a curved ridge, whose far end only a defended sample would find.
    const auto free_form = std::count_if(proposal().shapes.begin(), proposal().shapes.end(),
                                         [](const Axis& axis) { return axis.is_free_form(); });
    const double affordable =
        free_form > 1 ? kAdequate.work / 4 : kPrecise.work * (free_form == 1 ? 2 : 0.2);
    const double cost = batch_cost_ * kDraws / kLanes;
    if (cost >= affordable && try_without_weights()) return std::move(result_);
    if (has_unfitted() && cost > kAdequate.work / 4) {
      give_up_on_weights();
    } else {
      weigh();
    }
    return std::move(result_);
  }

 private:
  Proposal& proposal() { return result_.proposal; }
  Sample& sample() { return result_.sample; }

  // Many standard normal variables spread the weights even if every marginal is right.
  bool has_unfitted() { return proposal().fitted() < proposal().size(); }

  void redraw(Index batches, bool defended) {
    sample() = Sample(defended);
    sample().extend(batches, proposal(), target_, workers_);
  }

  // Each round's moment matching should make the weights more even. It stops when they are not.
  bool try_without_weights() {
    if (sample().batches() == 0) sample() = pilot(proposal(), target_, workers_);
    // The matched moments are off by about spread / sqrt(batches), so a sizeable spread earns more.
    if (sample().batches() < 32 && sample().weight_spread() > 0.1 &&
        32 * batch_cost_ < kGood.work / 2) {
      sample().extend(32, proposal(), target_, workers_);
    }
    for (double last = kInfinity;;) {
      const double spread = sample().weight_spread();
      if (!(spread < 1)) return false;
      result_.trace.push_back(sample().bound(1));
      sample().match_moments(proposal());
      if (is_close(sample()) || is_matchable(sample(), batch_cost_)) break;
      if (spread > 0.9 * last || sample().batches() >= 64) return false;
      last = spread;
      redraw(2 * sample().batches(), false);
    }
    finish(Kind::kClose, sample().log_evidence());
    return true;
  }

  void weigh() {
    Index batches = proposal().outer > 4 ? 128 : 64;
    double last = 0;
    for (int round = 0; round < 5; ++round) {
      redraw(batches, true);
      if (has_unfitted() && !(sample().log_spread() < kHopelessSpread)) {
        give_up_on_weights();
        return;
      }
      const double efficiency = 1 / (1 + std::pow(sample().weight_spread(), 2));
      if (efficiency > 0.75 || (efficiency > 0.25 && efficiency < 1.1 * last)) break;
      if (round == 4) break;
      result_.trace.push_back(sample().bound(kBoundBlock));
      sample().match_moments(proposal());
      last = efficiency;
      if (static_cast<double>(batches) * batch_cost_ < kPrecise.work / 8 || efficiency < 0.25) {
        batches = std::min<Index>(2 * batches, 512);
      }
    }
    // Beyond this many batches, the draws would take too much memory.
    const Index most = std::min<Index>(most_batches_, (Index{1} << 21) / (proposal().size() + 1));
    for (const Goal& goal :
         {kPrecise, kGood, proposal().outer > 4 ? kAdequateForMany : kAdequate}) {
      while (!meets(sample(), proposal(), goal)) {
        batches = sample().batches();
        batches += batches < 256 ? batches : 128 * (batches / 256);
        if (batches > most ||
            (batches > 256 && static_cast<double>(batches) * batch_cost_ > goal.work))
          break;
        sample().extend(batches, proposal(), target_, workers_);
      }
    }
    result_.trace.push_back(sample().bound(kBoundBlock));
    finish(Kind::kWeighted, sample().log_evidence());
    // A heavy Pareto tail matters only if single draws carry real weight.
    const bool dominated = result_.pareto_shape > 0.7 && sample().weights().maxCoeff() > 0.01;
    result_.enough = meets(sample(), proposal(), kLeast) && !dominated;
  }

  // For log weights that are normal, the evidence exceeds the bound by half their variance.
  void give_up_on_weights() {
    redraw(16, false);
    result_.trace.push_back(sample().bound(1));
    finish(Kind::kUnchecked, sample().bound(1) + std::pow(sample().log_spread(), 2) / 2);
  }

  void finish(Kind kind, double log_evidence) {
    result_.kind = kind;
    result_.log_evidence = log_evidence;
    if (kind != Kind::kWeighted) return;
    result_.effective_draws = effective_size(sample().weights());
    // With no inner variables, a batch's lanes all have one weight.
    result_.pareto_shape =
        pareto_shape(proposal().inner == 0 ? Vector(sample().batch_weights().array().log())
                                           : sample().log_weights());
  }

  Approximation result_;
  const Target& target_;
  double batch_cost_;
  Index most_batches_;
  Workers& workers_;
};

// Drops the draws that a systematic resample of `kMostDraws` would not pick.
Draws thinned(const Draws& draws) {
  const Eigen::VectorXi counts = systematic_counts(draws.weights, kMostDraws);
  const bool resample = draws.weights.size() > kMostDraws;
  const Vector weights = resample ? Vector(counts.cast<double>() / counts.sum()) : draws.weights;
  Draws kept{draws.outer, {0}, draws.inner, weights};
  Index size = 0;
  for (Index group = 0; group < draws.outer.cols(); ++group) {
    for (Index i = draws.start[group]; i < draws.start[group + 1]; ++i) {
      if (!(weights[i] > 1e-12)) continue;
      kept.inner.col(size) = draws.inner.col(i);
      kept.weights[size++] = weights[i];
    }
    if (size == kept.start.back()) continue;
    kept.outer.col(count(kept.start) - 1) = draws.outer.col(group);
    kept.start.push_back(size);
  }
  kept.outer.conservativeResize(Eigen::NoChange, count(kept.start) - 1);
  kept.inner.conservativeResize(Eigen::NoChange, size);
  kept.weights.conservativeResize(size);
  return kept;
}

// Splits `x` into groups of equal size.
Draws grouped(const Matrix& x, Index outer, Vector weights, Index groups) {
  const Index size = x.cols() / groups;
  Draws draws{Matrix(outer, groups), {0}, x.bottomRows(x.rows() - outer), std::move(weights)};
  for (Index group = 0; group < groups; ++group) {
    draws.outer.col(group) = x.col(group * size).head(outer);
    draws.start.push_back((group + 1) * size);
  }
  return draws;
}

// Repeats each column of `shared` in `size` columns, above mirrored normal scores.
Matrix with_own_scores(const Matrix& shared, Index own, Index size) {
  Matrix whole(shared.rows() + own, shared.cols() * size);
  for (Index i = 0; i < whole.cols(); ++i) whole.col(i).head(shared.rows()) = shared.col(i / size);
  whole.bottomRows(own) = standardised_points({shared.rows() + 1, own}, whole.cols());
  return whole;
}

}  // namespace

Sample pilot(const Proposal& proposal, const Target& target, Workers& workers) {
  Index batches = proposal.inner == 0 ? 32 : 8;
  while (batches < 4 * proposal.outer) batches *= 2;
  Sample sample(false);
  sample.extend(batches, proposal, target, workers);
  return sample;
}

bool is_close(const Sample& sample) { return sample.weight_spread() < kCloseSpread; }

// The matched moments are off by about spread / sqrt(batches).
bool is_matchable(const Sample& sample, double batch_cost) {
  const auto batches = static_cast<double>(sample.batches());
  return batches * batch_cost > kGood.work &&
         sample.weight_spread() < std::min(0.6, 0.06 * std::sqrt(batches));
}

Approximation approximate(Proposal proposal, Sample first_look, const Target& target, Effort effort,
                          Workers& workers) {
  return Approximator(std::move(proposal), std::move(first_look), target, effort, workers).run();
}

Draws Approximation::draws(Index passive, Index groups) const {
  const Index outer = proposal.outer;
  if (kind != Kind::kWeighted) {
    const Index inner = proposal.inner + passive;
    const Matrix scores = groups == 0 ? standardised_points({0, outer + inner}, kDraws)
                                      : with_own_scores(normal_points({0, outer}, {0, groups}),
                                                        inner, kDraws / groups);
    return grouped(proposal.place(proposal.shape(scores)), outer,
                   Vector::Constant(kDraws, 1.0 / kDraws), groups == 0 ? kDraws : groups);
  }
  const Draws weighted =
      grouped(proposal.place(sample.coordinates()), outer, sample.weights(), sample.batches());
  if (passive == 0) return thinned(weighted);
  const Index size = 2 * std::max<Index>(1, kDraws / 2 / sample.batches());
  const Matrix weights = sample.batch_weights().transpose().replicate(size, 1) / size;
  return thinned(grouped(with_own_scores(weighted.outer, passive, size), outer,
                         Eigen::Map<const Vector>(weights.data(), weights.size()),
                         sample.batches()));
}

}  // namespace elbo
