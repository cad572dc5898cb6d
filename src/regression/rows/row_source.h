// The engine's only view of the data. A source owns its rows, their sites and the local effects,
// and answers with sums whose size depends on the globals alone. Const members may run in many
// threads.
#pragma once

#include <vector>

#include "numeric/eigen.h"
#include "regression/kernels/kernels.h"

namespace elbo {

// What is left of the sites and the local effects' prior once those effects are integrated out:
// exp(log_normaliser + h'g - g'Pg / 2), with P and h in `rows`. It lacks the prior's determinant.
struct Eliminated {
  GlobalRows rows;
  double log_normaliser;

  void operator+=(const Eliminated& other) {
    rows += other.rows;
    log_normaliser += other.log_normaliser;
  }
};

// A Gaussian q over the local effects.
struct LocalSummary {
  Matrix second_moments;          // Σ E[u u'], by position in the chain
  double log_root_precision = 0;  // ½ log det of their precision given the globals

  void operator+=(const LocalSummary& other) {
    second_moments += other.second_moments;
    log_root_precision += other.log_root_precision;
  }
};

struct WeightedBatch {
  Theta theta;
  BatchMatrix globals;
  Batch weights{};
};

enum class Coupling {
  kFull,
  kNone,  // mean field: the same means, but no dependence between groups or on the globals
};

class RowSource {
 public:
  virtual ~RowSource() = default;

  virtual Index rows() const = 0;
  virtual ResponseTraits traits() const = 0;
  // The work of one `eliminate()`, in units of about a nanosecond.
  virtual double elimination_cost() const = 0;

  // The sites summed over the globals alone, for unit dispersion.
  virtual const GlobalRows& global_sums() const = 0;
  virtual Eliminated eliminate(const Theta& theta) const = 0;
  // Extends the globals' mean and covariance to the local effects, and if `to_rows` to the rows.
  virtual LocalSummary marginalise(const Theta& theta, const GlobalRows& globals, Coupling coupling,
                                   bool to_rows) = 0;

  // These use the rows' moments from the last `marginalise()`, and at first the starting guess.
  virtual Score score(const SiteTarget& target, Divergence divergence) const = 0;
  // Scores the sites too, and works out the next ones.
  virtual Score propose_sites(const SiteTarget& target, Divergence divergence) = 0;
  // Moves this share of the way to the proposed sites.
  virtual void advance(double step) = 0;
  // Takes back half of the last advance, or of what is left of it.
  virtual void retreat() = 0;
  virtual double log_normaliser(const std::vector<double>& parameters) const = 0;

  // See `Likelihood` for these three.
  virtual Batch integrate(const Theta& theta, const BatchMatrix& globals) const = 0;
  virtual QuadratureEffort refine_rules(const Theta& theta, const BatchMatrix& globals) = 0;
  virtual void fit_residuals(const std::vector<WeightedBatch>& batches) = 0;

  // The row of X with the largest x' covariance x.
  virtual Vector widest_row(const Matrix& covariance) const = 0;

  virtual LocalEffects local_effects() const = 0;
  // The mean-field factors that `marginalise()` uses.
  virtual LocalEffects decoupled_effects(const Theta& theta, const GlobalRows& globals) const = 0;
};

}  // namespace elbo
