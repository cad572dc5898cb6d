#include "factor/refinement.h"

#include <algorithm>
#include <cmath>

#include "factor/marginal.h"
#include "optimize/lbfgs.h"

namespace elbo {

// Rounds of L-BFGS, each on fixed nodes. A steep item can gain from falling between nodes, so a
// round goes only so far, and new nodes must confirm its gain.
bool refine(const Autoencoder& autoencoder, const FactorRows& rows, Index most_passes,
            double tolerance, Vector& weights, Workers& workers) {
  const FactorModel& model = autoencoder.model();
  MarginalLikelihood likelihood(model, rows, autoencoder.kernels(), workers);
  // In nats. A short test's likelihood is so flat that 0.001 can be 0.05 in a loading. On large
  // data passes are dear, and a seventh of a standard error in each weight is near enough.
  const auto cells = static_cast<double>(likelihood.distinct_rows() * model.columns());
  const double least_gain =
      tolerance * std::min(std::pow(cells / 4e4, 1.5), 10 * static_cast<double>(weights.size()));
  Index passes = 0;
  const auto log_posterior = [&](const Vector& at) {
    ++passes;
    const Estimate own = likelihood.evaluate(at);
    return Estimate{own.value - model.prior_precision() * at.squaredNorm() / 2,
                    own.gradient - model.prior_precision() * at};
  };

  likelihood.recentre(weights);
  Estimate here = log_posterior(weights);
  while (passes < most_passes) {
    const Vector scales = (likelihood.information().array() + model.prior_precision()).rsqrt();
    Lbfgs search(weights.cwiseQuotient(scales), least_gain);
    search.tell(here.value, here.gradient.cwiseProduct(scales));
    Vector next = weights;
    while (!search.finished() && passes < most_passes &&
           (next - weights).lpNorm<Eigen::Infinity>() < 1) {
      const Estimate trial = log_posterior(search.trial().cwiseProduct(scales));
      search.tell(trial.value, trial.gradient.cwiseProduct(scales));
      next = search.point().cwiseProduct(scales);
    }
    // Nodes that are a tenth of an sd off centre are as good as new ones.
    if (likelihood.recentre(next) < 0.1 && search.converged()) {
      weights = next;
      return true;
    }
    const Estimate there = log_posterior(next);
    const double claimed = search.value() - here.value;
    const double gain = there.value - here.value;
    if (gain > 0) weights = next;
    if (gain > least_gain && std::abs(gain - claimed) < claimed / 2) {
      here = there;
    } else if (likelihood.add_nodes()) {
      likelihood.recentre(weights);
      here = log_posterior(weights);
    } else {
      // What is left to gain is less than the best rule's error.
      return std::isfinite(here.value) && passes < most_passes;
    }
  }
  return false;
}

}  // namespace elbo
