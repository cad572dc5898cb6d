#include "graph/densities.h"

#include <cmath>
#include <map>

#include "distributions/beta.h"
#include "distributions/binomial.h"
#include "distributions/gamma.h"
#include "distributions/gaussian.h"
#include "distributions/negative_binomial.h"
#include "distributions/poisson.h"
#include "distributions/student.h"

namespace elbo {
namespace {

namespace formula = portable;

using Parameters = const std::vector<Expr>&;
using LogTails = Tails<Expr>;

struct Distribution {
  Expr (*log_density)(const Expr& x, Parameters p);
  LogTails (*log_tails)(const Expr& x, Parameters p);
};

Expr positive_part(const Expr& x) { return select(x < 0.0, 0.0, x); }

LogTails swapped(const LogTails& tails) { return {tails.upper, tails.lower}; }

LogTails from_survival(const Expr& log_upper) { return {log1m_exp(log_upper), log_upper}; }

LogTails gamma_tails(const Expr& shape, const Expr& x) {
  return {log(apply(Op::kGammaBelow, {shape, x})), log(apply(Op::kGammaAbove, {shape, x}))};
}

LogTails beta_tails(const Expr& a, const Expr& b, const Expr& x) {
  return {log(apply(Op::kBetaBelow, {a, b, x})), log(apply(Op::kBetaBelow, {b, a, 1.0 - x}))};
}

Expr normal(const Expr& residual, const Expr& scale) {
  const Expr log_precision = -2.0 * log(scale);
  return formula::normal_log_kernel(residual, exp(log_precision)) +
         formula::normal_log_normaliser(log_precision);
}

Expr student(const Expr& residual, const Expr& scale, const Expr& nu) {
  const Expr log_precision = -2.0 * log(scale);
  return formula::student_log_kernel(residual, exp(log_precision), nu) +
         formula::student_log_normaliser(log_precision, nu);
}

// Of the several ways to write it as a beta tail, this one is smooth at zero.
LogTails student_tails(const Expr& z, const Expr& nu) {
  return beta_tails(0.5 * nu, 0.5 * nu, 0.5 + 0.5 * z / sqrt(z * z + nu));
}

Expr gamma(const Expr& log_x, const Expr& shape, const Expr& rate) {
  return formula::gamma_log_kernel(log_x - (log(shape) - log(rate)), shape) +
         formula::gamma_log_normaliser(log_x, shape);
}

// For the logit, log p - log(1 - p) is at hand, which halves the work.
Expr binomial(const Expr& successes, const Expr& trials, const Expr& probability) {
  if (const std::optional<Expr> odds = argument(probability, Op::kLogistic)) {
    return successes * *odds - trials * softplus(*odds);
  }
  return formula::binomial_log_kernel(successes, trials - successes, log_tails(probability));
}

const std::map<std::string, Distribution>& distributions() {
  static const std::map<std::string, Distribution> table{
      {"normal",
       {[](const Expr& x, Parameters p) { return normal(x - p[0], p[1]); },
        [](const Expr& x, Parameters p) { return normal_tails((x - p[0]) / p[1]); }}},
      {"student_t",
       {[](const Expr& x, Parameters p) { return student(x - p[1], p[2], p[0]); },
        [](const Expr& x, Parameters p) { return student_tails((x - p[1]) / p[2], p[0]); }}},
      {"cauchy",
       {[](const Expr& x, Parameters p) { return student(x - p[0], p[1], 1.0); },
        [](const Expr& x, Parameters p) { return student_tails((x - p[0]) / p[1], 1.0); }}},
      {"logistic",
       {[](const Expr& x, Parameters p) {
          const LogTails tails = logistic_tails((x - p[0]) / p[1]);
          return tails.lower + tails.upper - log(p[1]);
        },
        [](const Expr& x, Parameters p) { return logistic_tails((x - p[0]) / p[1]); }}},
      {"double_exponential",
       {[](const Expr& x, Parameters p) { return -abs(x - p[0]) / p[1] - (log(p[1]) + kLogTwo); },
        [](const Expr& x, Parameters p) {
          const LogTails far = from_survival(-abs(x - p[0]) / p[1] - kLogTwo);
          return LogTails{select(x < p[0], far.upper, far.lower),
                          select(x < p[0], far.lower, far.upper)};
        }}},
      {"lognormal",
       {[](const Expr& x, Parameters p) { return normal(log(x) - p[0], p[1]) - log(x); },
        [](const Expr& x, Parameters p) {
          return normal_tails((log(positive_part(x)) - p[0]) / p[1]);
        }}},
      {"exponential",
       {[](const Expr& x, Parameters p) { return log(p[0]) - p[0] * x; },
        [](const Expr& x, Parameters p) { return from_survival(-p[0] * positive_part(x)); }}},
      {"gamma",
       {[](const Expr& x, Parameters p) { return gamma(log(x), p[0], p[1]); },
        [](const Expr& x, Parameters p) { return gamma_tails(p[0], p[1] * x); }}},
      {"inv_gamma",
       {[](const Expr& x, Parameters p) { return gamma(-log(x), p[0], p[1]) - 2.0 * log(x); },
        [](const Expr& x, Parameters p) {
          return swapped(gamma_tails(p[0], p[1] / (positive_part(x) + 1e-100)));
        }}},
      {"weibull",
       {[](const Expr& x, Parameters p) {
          const Expr log_hazard = p[0] * (log(x) - log(p[1]));
          return log(p[0]) - log(x) + log_hazard - exp(log_hazard);
        },
        [](const Expr& x, Parameters p) {
          return from_survival(-exp(p[0] * (log(positive_part(x)) - log(p[1]))));
        }}},
      {"beta",
       {[](const Expr& x, Parameters p) {
          return formula::beta_log_kernel(log_tails(x), p[0], p[1]) +
                 formula::beta_log_normaliser(p[0] + p[1]);
        },
        [](const Expr& x, Parameters p) { return beta_tails(p[0], p[1], x); }}},
      {"uniform",
       {[](const Expr& /*x*/, Parameters p) { return -log(p[1] - p[0]); },
        [](const Expr& x, Parameters p) {
          return log_tails(1.0 - positive_part(1.0 - positive_part(x - p[0]) / (p[1] - p[0])));
        }}},
      {"bernoulli", {[](const Expr& x, Parameters p) { return binomial(x, 1.0, p[0]); }, nullptr}},
      {"binomial",
       {[](const Expr& x, Parameters p) {
          const Expr ways = lgamma(p[0] + 1.0) - lgamma(x + 1.0) - lgamma(p[0] - x + 1.0);
          return binomial(x, p[0], p[1]) + ways;
        },
        [](const Expr& x, Parameters p) { return swapped(beta_tails(x + 1.0, p[0] - x, p[1])); }}},
      {"poisson",
       {[](const Expr& x, Parameters p) {
          return formula::poisson_log_kernel(x, log(p[0])) + formula::poisson_log_normaliser(x);
        },
        [](const Expr& x, Parameters p) { return swapped(gamma_tails(x + 1.0, p[0])); }}},
      {"neg_binomial_2",
       {[](const Expr& x, Parameters p) {
          const Expr log_shape = log(p[1]);
          return formula::negative_binomial_log_kernel(x, log(p[0]), p[1], log_shape) +
                 formula::negative_binomial_log_normaliser(x, p[1], log_shape);
        },
        [](const Expr& x, Parameters p) {
          return beta_tails(p[1], x + 1.0, p[1] / (p[0] + p[1]));
        }}},
      {"ordered_logistic",
       {[](const Expr& /*x*/, Parameters p) {
          return formula::log_between(logistic_tails(p[1] - p[0]), logistic_tails(p[2] - p[0]),
                                      p[0] < p[1]);
        },
        nullptr}},
  };
  return table;
}

}  // namespace

Expr log_density(const std::string& name, const Expr& x, const std::vector<Expr>& parameters) {
  return distributions().at(name).log_density(x, parameters);
}

Expr log_probability(const std::string& name, const std::vector<Expr>& parameters,
                     const std::optional<Expr>& above, const std::optional<Expr>& upper) {
  const auto tails = distributions().at(name).log_tails;
  if (!above) return tails(upper.value(), parameters).lower;
  const LogTails start = tails(*above, parameters);
  if (!upper) return start.upper;
  return formula::log_between(start, tails(*upper, parameters), start.upper < start.lower);
}

}  // namespace elbo
