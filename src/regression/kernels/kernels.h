// The hot loops of a regression, behind an interface that hides the instruction set.
// The other headers of this folder implement it, and are compiled once for each target.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "distributions/response.h"
#include "numeric/instruction_set.h"
#include "numeric/quadrature.h"
#include "regression/model/theta.h"
#include "regression/rows/chunk.h"

namespace elbo {

enum class Divergence {
  kReverse,  // KL(q‖p), by natural gradient steps
  kForward,  // KL(p‖q) row by row, by expectation propagation
};

// What the sites are compared with: the log likelihood, averaged over values of its parameters.
struct SiteTarget {
  std::vector<std::vector<double>> parameters;
  std::vector<double> weights;
  double site_scale;

  static SiteTarget at(const Theta& theta) { return {{theta.family}, {1.0}, theta.site_scale}; }
};

// Sums over rows, with r the ratio of a row's likelihood kernel to its site.
struct Score {
  double bound = 0;     // Σ E log r
  double evidence = 0;  // Σ log E r

  void operator+=(const Score& other) {
    bound += other.bound;
    evidence += other.evidence;
  }
};

// One batch of draws of the globals, and how to integrate the local effects out under it.
struct GroupIntegral {
  const Theta& theta;
  const double* globals;                          // globals × lanes
  const std::vector<std::vector<Rule>>& ladders;  // for each level of the chain
};

struct QuadratureEffort {
  double evaluations = 0;  // of a row's likelihood, for each draw
  double unresolved = 0;   // the error of the log integral that the finest rules leave

  void operator+=(const QuadratureEffort& other) {
    evaluations += other.evaluations;
    unresolved += other.unresolved;
  }
};

// The kernels that depend on the response distribution.
class Likelihood {
 public:
  virtual ~Likelihood() = default;

  virtual ResponseTraits traits() const = 0;
  virtual double log_normaliser(const Chunk& chunk,
                                const std::vector<double>& parameters) const = 0;

  // Scores the sites under the chunk's row moments, and writes the next ones to `next` if given.
  virtual Score visit_sites(const Chunk& chunk, const SiteTarget& target, Divergence divergence,
                            Sites* next) const = 0;

  // log ∫ Π kernel × exp(-u' precision u / 2) du / (2π)^(effects / 2), for each draw.
  virtual Batch integrate(const Chunk& chunk, const Layout& layout,
                          const GroupIntegral& integral) const = 0;
  // Moves each group up its ladder until the next rule changes its log integral by less than the
  // tolerance for its level.
  virtual QuadratureEffort refine_rules(Chunk& chunk, const Layout& layout,
                                        const GroupIntegral& integral,
                                        const std::vector<double>& tolerances) const = 0;
  // Adds the posterior mass at each node of each group's rule, weighted over the draws, to the
  // array of the group's first effect.
  virtual void add_node_masses(const Chunk& chunk, const Layout& layout,
                               const GroupIntegral& integral, const Batch& weights,
                               std::vector<std::vector<double>>& masses) const = 0;
};

struct Kernels {
  // See numeric/lane_algebra.h.
  void (*absorb_rows)(double* triangle, double* block, Index length, Index width);
  // Writes the given rows of X to `x`, which is zeroed and rows × tail.
  void (*whiten)(const Design& design, const Layout& layout, const int* rows, Index size,
                 double* x);
  // Sums the sites into W'ΛW and W'h, with W = [Z X]. The local rows stay in the chunk.
  GlobalRows (*assemble)(Chunk& chunk, const Layout& layout);
  // Factors the local rows of site_scale × sums + prior. Adds the Schur complement to `globals`,
  // if given.
  LocalFactor (*eliminate)(const EffectTree& tree, const EffectRows& sums, const Layout& layout,
                           const Theta& theta, GlobalRows* globals);
  // out += what `RowStore::couple()` makes of `in`. Both are sparse effects × lanes.
  void (*couple)(const Chunk& chunk, const Layout& layout, const Theta& theta, const double* in,
                 double* out);
  // The local rows of the joint covariance, and the means, given those of the globals. In a banded
  // layout, `globals` is from `sparse_moments()`, and crossed entries are with the residuals.
  EffectRows (*effect_moments)(const EffectTree& tree, const LocalFactor& factor,
                               const Layout& layout, const GlobalRows& globals);
  // Sets the chunk's `mean` and `variance`.
  void (*row_moments)(Chunk& chunk, const EffectRows& effects, const Layout& layout,
                      const GlobalRows& globals);
  // Writes x' covariance x for each row of `x`. The covariance is coefficients × tail.
  void (*quadratic_forms)(const double* x, Index rows, const double* covariance,
                          const Layout& layout, double* forms);
  // Throws if the name is unknown.
  std::unique_ptr<Likelihood> (*likelihood)(const std::string& name);
};

const Kernels& kernels_for(InstructionSet set);

}  // namespace elbo
