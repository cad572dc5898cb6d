// The list of response distributions, each bound to the kernels that depend on it.
#pragma once

#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include "distributions/beta.h"
#include "distributions/binomial.h"
#include "distributions/cumulative.h"
#include "distributions/gamma.h"
#include "distributions/gaussian.h"
#include "distributions/negative_binomial.h"
#include "distributions/poisson.h"
#include "distributions/student.h"
#include "distributions/zero_inflated.h"
#include "regression/kernels/group_integrals.h"
#include "regression/kernels/sites.h"

namespace elbo::ELBO_TARGET {

template <class Family>
class LikelihoodOf final : public Likelihood {
 public:
  LikelihoodOf() {
    for (const Index nodes : kSiteNodes) site_rules_.push_back(gauss_hermite(nodes));
  }

  ResponseTraits traits() const override { return Family::kTraits; }

  double log_normaliser(const Chunk& chunk, const std::vector<double>& parameters) const override {
    return sum_log_normalisers(chunk, Family(parameters));
  }

  Score visit_sites(const Chunk& chunk, const SiteTarget& target, Divergence divergence,
                    Sites* next) const override {
    return SiteVisitor<Family>(chunk, target, divergence, next).run(site_rules_);
  }

  Batch integrate(const Chunk& chunk, const Layout& layout,
                  const GroupIntegral& integral) const override {
    return GroupIntegrator<Family>(chunk, layout, integral).total().batch();
  }

  QuadratureEffort refine_rules(Chunk& chunk, const Layout& layout, const GroupIntegral& integral,
                                const std::vector<double>& tolerances) const override {
    GroupIntegrator<Family> integrator(chunk, layout, integral);
    QuadratureEffort total;
    for (Index index = 0; index < count(chunk.groups.back()); ++index) {
      total += integrator.refine(count(chunk.groups) - 1, index, chunk.groups, tolerances);
    }
    return total;
  }

  void add_node_masses(const Chunk& chunk, const Layout& layout, const GroupIntegral& integral,
                       const Batch& weights,
                       std::vector<std::vector<double>>& masses) const override {
    GroupIntegrator<Family> integrator(chunk, layout, integral);
    for (const Chunk::Group& group : chunk.groups.back()) {
      integrator.add_masses(count(chunk.groups) - 1, group, Lanes::load(weights.data()), masses);
    }
  }

 private:
  std::vector<Rule> site_rules_;
};

template <class Family>
std::unique_ptr<Likelihood> make() {
  return std::make_unique<LikelihoodOf<Family>>();
}

inline std::unique_ptr<Likelihood> likelihood(const std::string& name) {
  if (name == "gaussian_identity") return make<Gaussian<false>>();
  if (name == "lognormal_identity") return make<Gaussian<true>>();
  if (name == "student_identity") return make<Student>();
  if (name == "Beta_logit") return make<Beta<Logit>>();
  if (name == "Beta_probit") return make<Beta<Probit>>();
  if (name == "Beta_cloglog") return make<Beta<Cloglog>>();
  if (name == "zero_inflated_poisson_log") return make<ZeroInflated<Poisson>>();
  if (name == "zero_inflated_negbinomial_log") return make<ZeroInflated<NegativeBinomial>>();
  if (name == "binomial_logit") return make<Binomial<Logit>>();
  if (name == "binomial_probit") return make<Binomial<Probit>>();
  if (name == "binomial_cloglog") return make<Binomial<Cloglog>>();
  if (name == "poisson_log") return make<Poisson>();
  if (name == "negbinomial_log") return make<NegativeBinomial>();
  if (name == "Gamma_log") return make<Gamma>();
  if (name == "cumulative_logit") return make<Cumulative<Logit>>();
  if (name == "cumulative_probit") return make<Cumulative<Probit>>();
  if (name == "cumulative_cloglog") return make<Cumulative<Cloglog>>();
  throw std::invalid_argument("unknown response distribution: " + name);
}

}  // namespace elbo::ELBO_TARGET
