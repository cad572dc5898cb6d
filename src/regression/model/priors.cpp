#include "regression/model/priors.h"

#include <cmath>
#include <utility>

#include "graph/densities.h"

namespace elbo {
namespace {

Expr log_prior_of(const Expr& value, const ScalarPrior& prior) {
  const bool linear = prior.power == 1;
  const Expr quantity = prior.unit * (linear ? value : exp(prior.power * log(value))) + prior.shift;
  Expr log_slope = (linear ? 0.0 : (prior.power - 1) * log(value)) +
                   std::log(std::abs(prior.unit * prior.power));
  if (prior.name == "flat") return log_slope;
  const std::vector<Expr> parameters(prior.parameters.begin(), prior.parameters.end());
  return log_density(prior.name, quantity, parameters) + log_slope - prior.log_mass;
}

class Reader {
 public:
  explicit Reader(const Expr& theta) : theta_(theta) {}

  Expr next() { return theta_.slice(at_++, 1); }

  Expr scalar(const ScalarPrior& prior) {
    const Expr raw = next();
    const bool open = std::isinf(prior.upper);
    const double range = prior.upper - prior.lower;
    Expr value = prior.lower + (open ? exp(raw) : range * apply(Op::kLogistic, {raw}));
    add(log_prior_of(value, prior) + (open ? raw : std::log(range) + raw - 2.0 * softplus(raw)));
    return value;
  }

  // Under LKJ, the partial correlations are independent betas (Lewandowski, Kurowicka and Joe,
  // 2009).
  Expr root(const TermPrior& term) {
    std::vector<Expr> scales;
    for (const ScalarPrior& prior : term.scales) scales.push_back(scalar(prior));
    if (count(scales) == 1) return scales[0];
    const Index width = term.width;
    std::vector<Expr> entries(width * width, 0.0);
    for (Index i = 0; i < width; ++i) {
      Expr remaining = scales[i];
      for (Index j = 0; j < i; ++j) {
        const Expr share = apply(Op::kLogistic, {2.0 * next()});
        const Tails<Expr> logs = log_tails(share);
        const double shape = term.lkj_shape + static_cast<double>(width - 2 - j) / 2;
        add(log_density("beta", share, {shape, shape}) + logs.lower + logs.upper + kLogTwo);
        entries[i + j * width] = remaining * (2.0 * share - 1.0);
        remaining = remaining * exp(0.5 * (logs.lower + logs.upper) + kLogTwo);
      }
      entries[i + i * width] = remaining;
    }
    return join(entries);
  }

  // The thresholds' common shift is the first coefficient, so that it can trade off against the
  // group effects as an intercept does. Centring them on their prior means makes the two priors
  // independent.
  Expr thresholds(const std::vector<double>& means) {
    const auto size = static_cast<double>(means.size());
    std::vector<Expr> rising{0.0};
    while (rising.size() < means.size()) {
      const Expr log_gap = next();
      add(log_gap);
      rising.push_back(rising.back() + exp(log_gap));
    }
    const Expr values = means.size() > 1 ? join(rising) : rising[0];
    Expr centred = values + sum(Expr(means) - values) / size;
    add(sum(log_density("normal", centred, {Expr(means), kPriorScale})) -
        log_density("normal", 0.0, {0.0, kPriorScale / std::sqrt(size)}));
    return centred;
  }

  // The log prior since the last call.
  Expr take() { return std::exchange(log_prior_, 0.0); }

 private:
  void add(const Expr& term) { log_prior_ = log_prior_ + term; }

  const Expr& theta_;
  Index at_ = 0;
  Expr log_prior_ = 0.0;
};

}  // namespace

Index Priors::covariance_size() const {
  Index size = 0;
  for (const std::vector<TermPrior>& terms : factors) {
    for (const TermPrior& term : terms) size += term.size();
  }
  return size;
}

Index Priors::family_size() const {
  return threshold_means.empty() ? count(family) : count(threshold_means) - 1;
}

TracedTheta trace_theta(const Expr& theta, const Priors& priors) {
  Reader reader(theta);
  std::vector<Expr> roots;
  for (const std::vector<TermPrior>& terms : priors.factors) {
    for (const TermPrior& term : terms) roots.push_back(reader.root(term));
  }
  const Expr log_covariance_prior = reader.take();
  std::vector<Expr> scalars;
  for (const ScalarPrior& prior : priors.family) scalars.push_back(reader.scalar(prior));
  const Expr family = !priors.threshold_means.empty() ? reader.thresholds(priors.threshold_means)
                      : scalars.empty()               ? Expr(std::vector<double>())
                                                      : join(scalars);
  return {roots, family, log_covariance_prior, reader.take()};
}

Expr trace_coefficient_ratio(const Expr& coefficients, const Priors& priors) {
  Expr total = 0.0;
  for (const auto& [j, prior] : priors.coefficients) {
    const Expr value = coefficients.slice(j, 1);
    total = total + log_prior_of(value, prior) - log_density("normal", value, {0.0, kPriorScale});
  }
  return total;
}

}  // namespace elbo
