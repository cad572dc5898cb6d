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
  std::vector<Matrix> second_moments;  // Σ E[u u'] for each factor, or empty for a global one
  double log_root_precision = 0;       // ½ log det of their precision given the globals

  void operator+=(const LocalSummary& other) {
    for (Index f = 0; f < count(second_moments); ++f) second_moments[f] += other.second_moments[f];
    log_root_precision += other.log_root_precision;
  }
};

struct WidestRow {
  double variance;
  Vector x;

  // The margin lets the first of equal rows win, whatever the rounding.
  static bool beats(double later, double earlier) { return later > earlier * (1 + 1e-6); }
  void operator+=(const WidestRow& other) {
    if (beats(other.variance, variance)) *this = other;
  }
};

// Joins the answers of two sets of rows.
template <class Sum>
void add_to(Sum& total, const Sum& part) {
  total += part;
}

inline void add_to(Batch& total, const Batch& part) {
  for (Index lane = 0; lane < kLanes; ++lane) total[lane] += part[lane];
}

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
  // The work of one `eliminate()`, in units of about a nanosecond.
  virtual double elimination_cost() const = 0;

  // The sites summed over the globals alone, for unit dispersion.
  virtual GlobalRows global_sums() const = 0;
  virtual Eliminated eliminate(const Theta& theta) const = 0;
  // How far the logs of `eliminate()` and `integrate()` fall short, where they are only bounds.
  virtual double evidence_gap(const Theta&) const { return 0; }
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
  // About how far the skew that `integrate()` misses would move the sparse factors' scales, in sds.
  virtual double sparse_error(const Theta&, const BatchMatrix&) const { return 0; }

  // The row of X with the largest x' covariance x.
  virtual WidestRow widest_row(const Matrix& covariance) const = 0;

  // Either of these is the last call, and frees the rows. `theta` is a typical one.
  virtual LocalEffects local_effects(const Theta& theta) = 0;
  // The mean-field factors that `marginalise()` uses.
  virtual LocalEffects decoupled_effects(const Theta& theta, const GlobalRows& globals) = 0;
};

// A source that holds rows, in memory, on disk or in other processes. It works in the layout of the
// rows, so if that is banded, its sums cover the sparse effects too.
class RowStore : public RowSource {
 public:
  // `effects` times what the elimination subtracts from their precision, and times the sites'
  // blocks between different sparse factors.
  virtual BatchMatrix couple(const Theta& theta, const BatchMatrix& effects) const = 0;
};

}  // namespace elbo
