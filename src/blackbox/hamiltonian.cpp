#include "blackbox/hamiltonian.h"

#include <algorithm>
#include <cmath>

#include "blackbox/gibbs.h"
#include "importance/weights.h"
#include "numeric/quasi_random.h"

namespace elbo {
namespace {

using LaneArray = Eigen::Array<double, 1, kLanes>;

constexpr double kQuarterTurn = kPi / 2;  // takes a standard normal to an independent point
constexpr double kLongestStep = 2;
// Below this the longest move covers a quarter of an sd, and no budget would let the chains mix.
constexpr double kShortestStep = 1e-3;
constexpr double kWantedAcceptance = 0.9;
constexpr double kBlowUp = 50;  // nats of energy
constexpr Index kSegments = 128;

// Eight chains, which share a step size and the length of each move.
struct Chains {
  BatchMatrix t;
  RandomStream random;
  BatchMatrix gradient{};
  LaneArray values = LaneArray::Zero();
  double log_step = 0;
  LaneArray accepted = LaneArray::Zero();
  double divergences = 0;
  double walled = 0;  // moves that ended where the density is zero
  double evaluations = 0;
};

LaneArray as_row(const Batch& batch) { return as_array(batch).transpose(); }

// A two-stage integrator whose constant minimises the energy error for normal targets (Blanes,
// Casas and Sanz-Serna, 2014). Returns the mean chance of acceptance, in which a divergence counts
// as -1.
double move(const Density& density, Chains& chains, double longest_time, Index most_steps) {
  constexpr double kKick = 0.21178;
  const Index size = density.continuous();
  RandomStream& random = chains.random;
  const double shortest = std::min(0.75 * kQuarterTurn, 0.6 * longest_time);
  const double time = shortest + random.uniform() * (longest_time - shortest);
  // An occasional short step lets a chain in and out of regions that are too curved for the usual
  // one.
  const double luck = random.uniform();
  const double usual = std::exp(chains.log_step) * (luck < 0.04 ? 0.2 : luck < 0.2 ? 0.5 : 1);
  const double steps = std::min(std::ceil(time / usual), static_cast<double>(most_steps));
  const double step = std::min(time / steps, usual);

  BatchMatrix momentum(size, kLanes);
  for (Index i = 0; i < momentum.size(); ++i) momentum(i) = random.normal();
  const LaneArray energy = momentum.colwise().squaredNorm().array() / 2 - chains.values;
  BatchMatrix t = chains.t;
  BatchMatrix gradient = chains.gradient;
  LaneArray values;
  const auto stages = static_cast<Index>(2 * steps);
  for (Index stage = 0; stage < stages; ++stage) {
    momentum += step * (stage == 0 ? kKick : stage % 2 == 1 ? 1 - 2 * kKick : 2 * kKick) * gradient;
    t.topRows(size) += step / 2 * momentum;
    values = as_row(density.evaluate(t, {&gradient}));
  }
  momentum += kKick * step * gradient;
  chains.evaluations += 2 * steps;

  const LaneArray kinetic = momentum.colwise().squaredNorm().array() / 2;
  double acceptance = 0;
  for (Index lane = 0; lane < kLanes; ++lane) {
    const double error = kinetic[lane] - values[lane] - energy[lane];
    // Ending calmly where the density is zero is no fault of the step size.
    const bool walled =
        !std::isfinite(values[lane]) && kinetic[lane] < static_cast<double>(size) + kBlowUp;
    if (walled) ++chains.walled;
    if (!walled && !(error < kBlowUp)) ++chains.divergences;
    acceptance += walled            ? kWantedAcceptance
                  : error < kBlowUp ? std::exp(-std::max(error, 0.0))
                                    : -1;
    if (!(std::log(random.uniform()) < -error)) continue;
    chains.t.col(lane) = t.col(lane);
    chains.gradient.col(lane) = gradient.col(lane);
    chains.values[lane] = values[lane];
    ++chains.accepted[lane];
  }
  return acceptance / kLanes;
}

// From the spread of the means of 128 stretches of chain, for each variable and its square. The
// least of many noisy estimates is too low by a known factor.
double least_effective_size(const Matrix& draws) {
  const Index length = draws.cols() / kSegments;
  const Vector mean = draws.rowwise().mean();
  double least = kInfinity;
  for (const int power : {1, 2}) {
    Matrix means = Matrix::Zero(draws.rows(), kSegments);
    Vector squares = Vector::Zero(draws.rows());
    for (Index i = 0; i < draws.cols(); ++i) {
      Vector value = draws.col(i) - mean;
      if (power == 2) value = value.cwiseAbs2();
      means.col(i / length) += value / static_cast<double>(length);
      squares += value.cwiseAbs2() / static_cast<double>(draws.cols());
    }
    const Vector overall = means.rowwise().mean();
    const Vector variances = squares - overall.cwiseAbs2();
    const Vector between = (means.colwise() - overall).rowwise().squaredNorm() / (kSegments - 1);
    for (Index j = 0; j < draws.rows(); ++j) {
      if (!(variances[j] < 1e-12)) least = std::min(least, kSegments * variances[j] / between[j]);
    }
  }
  const double tests = 2 * static_cast<double>(draws.rows());
  return std::min(static_cast<double>(draws.cols()),
                  least * (1 + std::sqrt(4 * std::log(tests) / kSegments)));
}

class Mover {
 public:
  Mover(const Density& density, const Frame& frame, const Matrix& starts, std::uint64_t seed,
        Workers& workers)
      : density_(density), frame_(frame), workers_(workers), size_(density.continuous()) {
    const bool costly = density.facts().cost > 1e5;
    kept_ = density.size() > 2000 ? 1024 : costly ? 2048 : 4096;
    for (Index b = 0; b < (costly ? 2 : 8); ++b) {
      chains_.push_back({frame.whiten(batch_of(starts, b % (starts.cols() / kLanes))),
                         RandomStream(seed, 2 + b)});
      chains_.back().log_step = -std::log(1 + static_cast<double>(size_)) / 4;
    }
  }

  Moved run(double budget) {
    const double first_volume = frame_.log_volume();
    Index most_steps = 4;
    for (const Index moves : {4, 4, 8, 8, 16}) {
      advance(moves, 1, most_steps *= 2, true);
      if (total(&Chains::walled) > 0.5 * static_cast<double>(moves * chain_count()))
        longest_time_ /= 2;
      learn();
    }
    const Index each = kept_ / chain_count();
    Index thinning = 1;
    double spent = 0;
    while (true) {
      const bool crawling =
          total(&Chains::log_step) / static_cast<double>(chains_.size()) < std::log(kShortestStep);
      advance(each, thinning, crawling ? 4 : 256, false);
      const double work = total(&Chains::evaluations) * (density_.facts().cost + frame_.cost());
      spent += work;
      const double effective = least_effective_size(mixing_draws());
      const double divergent = total(&Chains::divergences) / static_cast<double>(kept_ * thinning);
      const double share = effective / static_cast<double>(kept_);
      // Under an improper posterior the chains spread until their numbers overflow.
      const bool runaway =
          !(frame_.log_volume() < first_volume + 20 + 3 * static_cast<double>(size_));
      const bool hopeless = crawling || runaway || (chain_rates() == 0).all();
      if ((share > 0.45 && divergent < 0.001) || hopeless || spent + 2 * work > budget) {
        const bool stuck = (chain_rates() < 0.2 * static_cast<double>(each * thinning)).any();
        return {
            frame_.place(draws_, workers_), log_evidence(), effective, divergent,
            effective >= (kept_ < 2048 ? 400 : 800) && divergent < 0.002 && !stuck && !hopeless};
      }
      learn();
      if (divergent >= 0.001) {
        for (Chains& chains : chains_) chains.log_step -= 0.6;
      }
      // A longer move beats more moves while the chains are far from independent, unless it hits
      // walls.
      const bool walled = total(&Chains::walled) > 0.2 * static_cast<double>(kept_ * thinning);
      if (!walled && share < 0.25 && longest_time_ < 16 * kQuarterTurn) {
        longest_time_ *= 2;
      } else if (share <= 0.45) {
        thinning *= 2;
      }
      advance(4, thinning, 256, false);
    }
  }

 private:
  Index chain_count() const { return count(chains_) * kLanes; }

  double total(double Chains::*field) const {
    double sum = 0;
    for (const Chains& chains : chains_) sum += chains.*field;
    return sum;
  }

  Eigen::ArrayXd chain_rates() const {
    Eigen::ArrayXd rates(chain_count());
    for (Index b = 0; b < count(chains_); ++b)
      rates.segment<kLanes>(b * kLanes) = chains_[b].accepted.transpose();
    return rates;
  }

  // A state that is nearly certain changes too rarely to judge mixing by, so it is left out.
  Matrix mixing_draws() const {
    Matrix draws = draws_;
    for (Index j = size_; j < draws.rows(); ++j) {
      if ((draws.row(j).array() - draws.row(j).mean()).square().mean() < 0.05)
        draws.row(j).setZero();
    }
    return draws;
  }

  // Keeps `each` draws of each chain, one chain after another.
  void advance(Index each, Index thinning, Index most_steps, bool adapt) {
    const Framed framed(density_, frame_);
    draws_.resize(density_.size(), chain_count() * each);
    gradients_.resize(size_, draws_.cols());
    values_.resize(draws_.cols());
    workers_.for_each(count(chains_), [&](Index b) {
      Chains& chains = chains_[b];
      chains.accepted.setZero();
      chains.divergences = chains.walled = chains.evaluations = 0;
      for (Index i = 0; i < each * thinning; ++i) {
        workers_.check_in();
        gibbs_sweep(framed, chains.t, chains.random);
        chains.evaluations += gibbs_evaluations(framed);
        if (i == 0 || framed.discrete() > 0)
          chains.values = as_row(framed.evaluate(chains.t, {&chains.gradient}));
        const double acceptance = move(framed, chains, longest_time_, most_steps);
        if (adapt) {
          const double gain = 2 / std::sqrt(static_cast<double>(i + 1));
          chains.log_step =
              std::min(chains.log_step + gain * std::max(acceptance - kWantedAcceptance, -0.7),
                       std::log(kLongestStep));
        }
        for (Index lane = 0; (i + 1) % thinning == 0 && lane < kLanes; ++lane) {
          const Index at = (b * kLanes + lane) * each + i / thinning;
          draws_.col(at) = chains.t.col(lane);
          gradients_.col(at) = chains.gradient.col(lane);
          values_[at] = chains.values[lane];
        }
      }
    });
  }

  // Refits the frame, shares the step size, and restarts chains that are stuck or far from the
  // mass.
  void learn() {
    const Index each = draws_.cols() / chain_count();
    const Eigen::ArrayXd rates = chain_rates();
    Vector last(chain_count());
    for (Index c = 0; c < last.size(); ++c) last[c] = values_[(c + 1) * each - 1];
    Vector sorted = last;
    std::sort(sorted.data(), sorted.data() + sorted.size());
    const double floor =
        sorted[3 * sorted.size() / 4] - 20 - 10 * std::sqrt(static_cast<double>(density_.size()));
    std::vector<Index> sound;
    for (Index c = 0; c < last.size(); ++c) {
      if (last[c] > floor && (rates[c] > 0 || each < 8)) sound.push_back(c);
    }
    if (sound.empty()) return;

    // The latest draws of the sound chains. A thin frame needs few, and costs their number squared.
    const Index wanted = size_ <= kMostDense ? 4096 : 256;
    const Index taken = std::clamp<Index>(wanted / count(sound), 1, each < 16 ? each / 2 : each);
    Matrix t(size_, count(sound) * taken);
    Matrix gradients(size_, t.cols());
    for (Index i = 0; i < t.cols(); ++i) {
      const Index at = (sound[i / taken] + 1) * each - 1 - i % taken;
      t.col(i) = draws_.col(at).head(size_);
      gradients.col(i) = gradients_.col(at);
    }
    const Frame old = frame_;
    // Once the chains have spread out, a wider frame could only come from walls or noise.
    frame_.refit(t, gradients, each < 8 ? 10 : each < 16 ? 2 : 1.2, workers_);
    const double log_step = total(&Chains::log_step) / static_cast<double>(chains_.size());
    for (Index c = 0; c < last.size(); ++c) {
      const Index source =
          std::binary_search(sound.begin(), sound.end(), c) ? c : sound[c % count(sound)];
      chains_[c / kLanes].t.col(c % kLanes) = draws_.col((source + 1) * each - 1);
    }
    for (Chains& chains : chains_) {
      chains.t = frame_.whiten(old.place(chains.t));
      chains.log_step = log_step;
    }
  }

  // By a bridge between the draws and the frame's Gaussian.
  double log_evidence() const {
    const Framed framed(density_, frame_);
    const Frame unit(*density_.facts().kernels, Vector::Zero(size_), Vector::Ones(size_));
    const Variational q = gaussian(framed, unit, draws_.bottomRows(density_.discrete()));
    const Matrix log_q =
        map_draws(draws_, 1, q.family->cost(), workers_, [&](const BatchMatrix& t) -> BatchMatrix {
          return q.family->log_parts(q.phi, t).colwise().sum();
        });
    const Matrix noise = normal_points({0, density_.size()}, {0, kept_ / 4});
    return bridged_log_evidence(values_ - log_q.transpose(),
                                q.log_weights(framed, noise, workers_));
  }

  const Density& density_;
  Frame frame_;
  Workers& workers_;
  Index size_;
  Index kept_;
  std::vector<Chains> chains_;
  double longest_time_ = 1.25 * kQuarterTurn;
  Matrix draws_;
  Matrix gradients_;
  Vector values_;
};

}  // namespace

Moved move_to_posterior(const Density& density, const Frame& frame, const Matrix& starts,
                        double budget, std::uint64_t seed, Workers& workers) {
  return Mover(density, frame, starts, seed, workers).run(budget);
}

}  // namespace elbo
