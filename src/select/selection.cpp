#include "select/selection.h"

#include <algorithm>
#include <boost/math/tools/minima.hpp>
#include <cmath>
#include <numeric>

#include "importance/weights.h"
#include "numeric/random.h"
#include "optimize/restarts.h"

namespace elbo {
namespace {

// Smaller chances are rounded to zero, so that an effect's image takes few columns.
constexpr double kLeastChance = 1e-10;
constexpr double kLiveChance = 1e-5;
constexpr double kAgreement = 1;  // in nats
constexpr double kLeastPurity = 0.5;
constexpr double kWidestPrior = 25;  // in variance, which keeps separated binary data finite

// The posterior of one effect, given X'W r for the residuals r of everything else (Wang, Sarkar,
// Carbonetto and Stephens, 2020).
Effect single_effect(const Columns& columns, const Vector& cross, double noise,
                     double last_variance, bool search = true) {
  const Eigen::ArrayXd precision = columns.diagonal / noise;
  const Eigen::ArrayXd pull = cross / noise;
  const Eigen::ArrayXd log_prior =
      (precision > 0)
          .select(-std::log(static_cast<double>((precision > 0).count())),
                  Eigen::ArrayXd::Constant(pull.size(), -1e3));
  // Columns often share their precision, and then share a logarithm too.
  const auto log_factors = [&](double variance) -> Vector {
    Vector factors = log_prior + 0.5 * pull.square() * variance / (1 + variance * precision);
    double shared = 0;
    for (Index j = 0; j < pull.size(); ++j) {
      if (j == 0 || std::abs(precision[j] - precision[j - 1]) > 1e-9 * precision[j])
        shared = std::log1p(variance * precision[j]) / 2;
      factors[j] -= shared;
    }
    return factors;
  };
  const auto gain = [&](double variance) {
    const Eigen::ArrayXd factors = log_factors(variance);
    return factors.maxCoeff() + std::log((factors - factors.maxCoeff()).max(-700).exp().sum());
  };
  double variance = last_variance;
  if (search) {
    const auto [log_variance, loss] = boost::math::tools::brent_find_minima(
        [&](double x) { return -gain(std::exp(x)); }, std::log(1e-3 / precision.maxCoeff()),
        std::log(kWidestPrior), 12);
    if (last_variance == 0 || -loss > gain(last_variance)) variance = std::exp(log_variance);
  }
  const double evidence = gain(variance);
  const Vector none = Vector::Zero(pull.size());
  if (!(evidence > 0)) return {none, none, none};

  Effect effect{normalised_weights(log_factors(variance)),
                {},
                variance / (1 + variance * precision),
                variance};
  effect.chance = (effect.chance.array() < kLeastChance).select(0, effect.chance);
  effect.mean = effect.variance.array() * pull;
  const Eigen::ArrayXd squares = effect.mean.array().square() + effect.variance.array();
  effect.divergence =
      (effect.chance.array() * (effect.mean.array() * pull - 0.5 * squares * precision)).sum() -
      evidence;
  return effect;
}

class Selector {
 public:
  Selector(Columns& columns, const SelectSettings& settings, Index start, Workers& workers)
      : columns_(columns),
        settings_(settings),
        start_(start),
        workers_(workers),
        random_(0, start) {
    const Vector none = Vector::Zero(columns.size());
    fit_.effects.assign(std::max<Index>(1, settings.effects), {none, none, none});
    if (start > 0) columns.refresh(nullptr);
    images_.assign(fit_.effects.size(), columns.zero_image());
    crosses_.resize(fit_.effects.size());
    last_ = {columns.zero_image(), none, none};
    seen_.assign(fit_.effects.size(), last_);
    if (!columns.known_variance) fit_.residual_variance = columns.total / columns.freedom;
  }

  // It stops early on reaching a bound that another start has `found`, which is all there was to
  // learn.
  Selection run(double found = kNaN) {
    Report& report = fit_.report;
    report.converged = false;
    while (!report.converged && count(report.trace) < settings_.max_iterations) {
      if (!report.trace.empty()) refresh();
      const double before = report.trace.empty() ? -kInfinity : report.trace.back();
      report.trace.push_back(settings_.effects > 0 ? sweep_effects() : sweep_columns());
      report.converged = std::abs(report.trace.back() - before) < settings_.tolerance;
      if (report.trace.back() > found - kAgreement && report.trace.back() < found) break;
    }
    report.elbo = report.log_evidence = report.trace.back();
    return fit_;
  }

 private:
  struct Product {
    Vector image;
    Vector b;
    Vector dots;
  };

  Vector expected() const {
    Vector b = Vector::Zero(columns_.size());
    for (const Effect& effect : fit_.effects) b += effect.expected();
    return b;
  }

  Vector whole_image() const {
    return std::accumulate(images_.begin() + 1, images_.end(), images_[0],
                           [](const Vector& a, const Vector& b) -> Vector { return a + b; });
  }

  void refresh() {
    const Vector b = expected();
    refreshed_ = columns_.refresh(&b);
    if (!refreshed_) return;
    for (Index l = 0; l < count(images_); ++l)
      images_[l] = columns_.image(fit_.effects[l].expected(), workers_);
    last_ = {columns_.zero_image(), 0 * b, 0 * b};
    seen_.assign(seen_.size(), last_);
  }

  // G b takes a pass over the data. An earlier one serves if no z score would differ by 0.005.
  const Vector& dots(Index l, const Vector& b, const Vector& image) {
    for (const Product* known : {&seen_[l], &last_}) {
      if (columns_.square(b - known->b, image - known->image) < 2.5e-5 * fit_.residual_variance)
        return known->dots;
    }
    return (last_ = seen_[l] = {image, b, columns_.dots(image, workers_)}).dots;
  }

  // Effects that sit on a few columns settle among themselves, with fresh products for those alone.
  void settle() {
    for (int round = 0; round < 30; ++round) {
      double moved = 0;
      for (Index l = 0; l < count(images_); ++l) {
        Effect& effect = fit_.effects[l];
        const Index live = (effect.chance.array() > kLiveChance).count();
        if (live == 0 || live > columns_.size() / 20) continue;
        const Vector others = whole_image() - images_[l];
        for (Index j = 0; j < columns_.size(); ++j) {
          if (effect.chance[j] > kLiveChance)
            crosses_[l][j] = columns_.cross[j] - columns_.dot(j, others);
        }
        const Vector before = effect.expected();
        effect = single_effect(columns_, crosses_[l], fit_.residual_variance, effect.prior_variance,
                               false);
        const Vector change =
            (effect.chance.array() > kLiveChance).select(effect.expected() - before, 0);
        const Vector step = columns_.image(change, workers_);
        images_[l] += step;
        moved += columns_.square(change, step) / fit_.residual_variance;
      }
      if (moved < settings_.tolerance / 10) return;
    }
  }

  double sweep_effects() {
    if (count(fit_.report.trace) > (start_ > 0 ? 1 : 0) && !refreshed_) settle();
    for (Index l = 0; l < count(images_); ++l) {
      Effect& effect = fit_.effects[l];
      Vector cross =
          columns_.cross - dots(l, expected() - effect.expected(), whole_image() - images_[l]);
      // Other starts see their first z scores through noise.
      for (Index j = 0; start_ > 0 && fit_.report.trace.empty() && j < cross.size(); ++j) {
        cross[j] +=
            0.5 * random_.normal() * std::sqrt(columns_.diagonal[j] * fit_.residual_variance);
      }
      effect = single_effect(columns_, cross, fit_.residual_variance, effect.prior_variance);
      images_[l] = columns_.image(effect.expected(), workers_);
      crosses_[l] = std::move(cross);
    }
    double spread = 0;
    for (Index l = 0; l < count(images_); ++l)
      spread +=
          second_moment(fit_.effects[l]) - columns_.square(fit_.effects[l].expected(), images_[l]);
    const double bound = finish_sweep(spread);
    return start_ > 0 && fit_.report.trace.empty() ? -1e300 : bound;
  }

  double second_moment(const Effect& effect) const {
    return columns_.diagonal.dot(
        effect.chance.cwiseProduct(effect.mean.cwiseAbs2() + effect.variance));
  }

  // Spike and slab (Carbonetto and Stephens, 2012). The chance of inclusion has a beta(1, columns)
  // prior.
  double sweep_columns() {
    Effect& slab = fit_.effects[0];
    const auto size = static_cast<double>(columns_.size());
    const double noise = fit_.residual_variance;
    if (order_.empty()) begin_columns();
    for (const Index j : order_) {
      if (columns_.diagonal[j] == 0) continue;
      const double old = slab.chance[j] * slab.mean[j];
      const double pull =
          (columns_.cross[j] - columns_.dot(j, images_[0]) + columns_.diagonal[j] * old) / noise;
      slab.variance[j] = 1 / (columns_.diagonal[j] / noise + 1 / slab.prior_variance);
      slab.mean[j] = slab.variance[j] * pull;
      const double log_odds =
          std::log(rate_ / (1 - rate_)) +
          (std::log(slab.variance[j] / slab.prior_variance) + slab.mean[j] * pull) / 2;
      slab.chance[j] = 1 / (1 + std::exp(-std::clamp(log_odds, -30.0, 30.0)));
      columns_.add(j, slab.chance[j] * slab.mean[j] - old, images_[0]);
      if (j % 256 == 0) workers_.check_in();
    }
    const Eigen::ArrayXd chance = slab.chance.array().max(1e-300);
    const Eigen::ArrayXd squares = slab.mean.array().square() + slab.variance.array();
    // A slab narrower than a few standard errors would be a second spike.
    slab.prior_variance =
        std::clamp((chance * squares).sum() / chance.sum(),
                   std::min(kWidestPrior, 4 * noise / columns_.diagonal.maxCoeff()), kWidestPrior);
    rate_ = (chance.sum() + 1) / (2 * size + 1);
    const Eigen::ArrayXd ratio = slab.variance.array().max(1e-300) / slab.prior_variance;
    slab.divergence = (chance * ((chance / rate_).log() +
                                 0.5 * (squares / slab.prior_variance - 1 - ratio.log())) +
                       (1 - chance) * ((1 - chance) / (1 - rate_)).log())
                          .sum() -
                      std::log(size * rate_) - size * std::log1p(-rate_);
    return finish_sweep(second_moment(slab) - columns_.diagonal.dot(slab.expected().cwiseAbs2()));
  }

  // A column that comes before a stronger neighbour takes its signal and keeps it. So the start is
  // a sum of single effects, each put on its best column.
  void begin_columns() {
    SelectSettings rough{10, settings_.level, 5, settings_.tolerance};
    const Selection single = Selector(columns_, rough, start_, workers_).run();
    Effect& slab = fit_.effects[0];
    for (const Effect& effect : single.effects) {
      Index best = 0;
      if (effect.chance.maxCoeff(&best) < 0.05) continue;
      slab.chance[best] = 1;
      slab.mean[best] += effect.mean[best];
    }
    images_[0] = columns_.image(slab.expected(), workers_);
    slab.prior_variance = (slab.mean.squaredNorm() + 0.05) / (slab.chance.sum() + 1);
    rate_ = (slab.chance.sum() + 1) / (2 * static_cast<double>(columns_.size()) + 1);
    order_.resize(columns_.size());
    std::iota(order_.begin(), order_.end(), 0);
    const Vector strength = columns_.cross.cwiseAbs();
    std::stable_sort(order_.begin(), order_.end(),
                     [&](Index a, Index b) { return strength[a] > strength[b]; });
  }

  // Sets the residual variance and returns the bound. `spread` is what the variance of b adds to
  // the expected sum of squares.
  double finish_sweep(double spread) {
    const Vector b = expected();
    const double squares =
        columns_.total - 2 * b.dot(columns_.cross) + columns_.square(b, whole_image()) + spread;
    if (!columns_.known_variance)
      fit_.residual_variance = std::max(squares, 1e-12 * columns_.total) / columns_.freedom;
    double bound = columns_.log_offset - squares / (2 * fit_.residual_variance) -
                   columns_.freedom * (std::log(fit_.residual_variance) / 2 + kLogRootTwoPi);
    for (const Effect& effect : fit_.effects) bound -= effect.divergence;
    return bound;
  }

  Columns& columns_;
  const SelectSettings& settings_;
  Index start_;
  Workers& workers_;
  RandomStream random_;
  Selection fit_;
  std::vector<Vector> images_;
  std::vector<Vector> crosses_;  // that each effect was last fitted to
  bool refreshed_ = false;
  std::vector<Product> seen_;
  Product last_;
  std::vector<Index> order_;
  double rate_ = 0;
};

// The fewest columns that hold `level` of an effect's chance. Their purity is judged on up to 100.
CredibleSet credible_set(const Columns& columns, const Vector& chance, double level) {
  std::vector<Index> order(chance.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(),
                   [&](Index a, Index b) { return chance[a] > chance[b]; });
  CredibleSet set{{}, 0, 1};
  for (auto j = order.begin(); j != order.end() && set.coverage < level; ++j) {
    set.columns.push_back(*j);
    set.coverage += chance[*j];
  }
  const Index step = 1 + count(set.columns) / 100;
  for (Index a = 0; a < count(set.columns) && set.purity >= kLeastPurity; a += step) {
    Vector image = columns.zero_image();
    columns.add(set.columns[a], 1 / std::sqrt(columns.diagonal[set.columns[a]]), image);
    for (Index b = a + step; b < count(set.columns); b += step) {
      set.purity = std::min(set.purity, std::abs(columns.dot(set.columns[b], image)) /
                                            std::sqrt(columns.diagonal[set.columns[b]]));
    }
  }
  return set;
}

// A mean-field slab settles on one of several correlated columns. Its set comes from asking where
// that one effect could be, with all the others held still.
std::vector<Vector> single_chances(const Columns& columns, const Selection& fit,
                                   const SelectSettings& settings, Workers& workers) {
  std::vector<Vector> chances;
  for (const Effect& effect : fit.effects) {
    if (settings.effects > 0 && effect.prior_variance > 0) chances.push_back(effect.chance);
  }
  const Effect& slab = fit.effects[0];
  const Vector image = settings.effects > 0 ? Vector() : columns.image(slab.expected(), workers);
  for (Index j = 0; settings.effects == 0 && j < columns.size(); ++j) {
    if (slab.chance[j] < 0.5) continue;
    Vector others = image;
    columns.add(j, -slab.chance[j] * slab.mean[j], others);
    const Effect effect = single_effect(columns, columns.cross - columns.dots(others, workers),
                                        fit.residual_variance, 0);
    if (effect.prior_variance > 0) chances.push_back(effect.chance);
  }
  return chances;
}

}  // namespace

Selection select_columns(Columns& columns, const SelectSettings& settings, Workers& workers) {
  workers.announce("coordinate ascent");
  double found = -kInfinity;
  const auto run = [&](Index start) {
    Selection fit = Selector(columns, settings, start, workers).run(found);
    found = std::max(found, fit.report.elbo);
    return fit;
  };
  Selection best = best_of_starts(run, 2, 8, kAgreement);
  if (best.report.trace[0] < -1e299) best.report.trace.erase(best.report.trace.begin());
  // The stand-in for a binary response is the last start's, so it is brought back to the best.
  Vector b = Vector::Zero(columns.size());
  for (const Effect& effect : best.effects) b += effect.expected();
  for (int step = 0; step < 3; ++step) columns.refresh(&b);
  for (const Vector& chance : single_chances(columns, best, settings, workers)) {
    const CredibleSet set = credible_set(columns, chance, settings.level);
    const auto same = [&](const CredibleSet& other) { return other.columns == set.columns; };
    if (set.purity >= kLeastPurity && std::none_of(best.sets.begin(), best.sets.end(), same))
      best.sets.push_back(set);
  }
  return best;
}

}  // namespace elbo
