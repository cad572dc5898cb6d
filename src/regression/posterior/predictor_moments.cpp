#include "regression/posterior/predictor_moments.h"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <numeric>

namespace elbo {
namespace {

constexpr Index kRowsPerTask = 2048;

// A few of a long vector's entries. Rows touch so few that a search beats a table.
using Entries = std::vector<std::pair<int, double>>;

void add_entry(Entries& entries, int index, double value) {
  const auto found = std::find_if(entries.begin(), entries.end(),
                                  [&](const auto& entry) { return entry.first == index; });
  if (found == entries.end()) {
    entries.emplace_back(index, value);
  } else {
    found->second += value;
  }
}

// Writes a row's η as a sum of independent parts, by putting each local effect's regression in its
// place: the effects' residuals, and a linear function of the globals.
class Substitution {
 public:
  Substitution(const LocalModel& model, const Design& design, const LocalFactor& factor,
               const std::vector<int>& places, const Vector& mean, const GlobalRows& others,
               PredictorMoments& moments)
      : model_(model),
        design_(design),
        factor_(factor),
        places_(places),
        mean_(mean),
        others_(others),
        moments_(moments) {}

  // Turns `x` into the row's weights on the coefficients, whose own variance is left to the caller.
  void run(Index row, double* x) {
    gather(row);
    const EffectTree& tree = model_.effects.tree;
    const Layout& layout = model_.layout;
    while (!local_.empty()) {
      const auto lowest = std::min_element(local_.begin(), local_.end());
      const auto [r, weight] = *lowest;
      local_.erase(lowest);
      const double sd = weight / std::sqrt(factor_.precision[r]);
      moments_.mean[row] += weight * factor_.centre[r];
      moments_.variance[row] += sd * sd;
      add_sources(r, sd);
      for (Index j = 0; j < layout.coefficients; ++j)
        x[j] -= weight * factor_.slopes.tail[r * layout.tail + j];
      for (int a = 1, t = tree.parent[r]; t >= 0; ++a, t = tree.parent[t]) {
        add_entry(local_, t, -weight * factor_.slopes.chain[r * layout.chain_width + a]);
      }
      for (Index c = tree.crossed_start[r]; c < tree.crossed_start[r + 1]; ++c) {
        crossed_.emplace_back(tree.crossed_column[c], -weight * factor_.slopes.crossed[c]);
      }
    }
    for (const auto& [r, sd] : sources_)
      moments_.third[row] += sd * sd * sd * model_.effects.residuals.skewness[r];
    Eigen::Map<Vector> beta_weights(x, layout.coefficients);
    for (const auto& [a, weight] : crossed_) {
      const auto tail = as_vector(others_.tail).segment(a * layout.tail, layout.coefficients);
      moments_.mean[row] += weight * others_.tail[a * layout.tail + layout.coefficients];
      if (layout.banded) {
        beta_weights -= weight * tail;
      } else {
        moments_.global_variance[row] += 2 * weight * tail.dot(beta_weights);
      }
    }
    moments_.mean[row] += beta_weights.dot(mean_.tail(layout.coefficients));
    (layout.banded ? moments_.variance : moments_.global_variance)[row] += crossed_variance();
  }

 private:
  double crossed_variance() {
    const Layout& layout = model_.layout;
    // The entries come in a few sorted runs, so merging those beats a sort.
    for (auto run = crossed_.begin(); run != crossed_.end();) {
      const auto end = std::is_sorted_until(run, crossed_.end());
      merged_.clear();
      std::merge(crossed_.begin(), run, run, end, std::back_inserter(merged_));
      run = std::copy(merged_.begin(), merged_.end(), crossed_.begin());
    }
    double total = 0;
    for (auto a = crossed_.begin(); a != crossed_.end(); ++a) {
      for (auto b = a; b != crossed_.end() && b->first < a->first + layout.band; ++b)
        total += (a == b ? 1 : 2) * a->second * b->second *
                 others_.crossed_entry(a->first, b->first, layout);
    }
    return total;
  }

  // Shares the sd that an effect's residual gives to η among its group's independent sources.
  void add_sources(int r, double sd) {
    const LocalEffects& effects = model_.effects;
    if (effects.residuals.mean.empty()) return;
    const Layout::Placement& link = model_.layout.link_at(effects.tree.position[r]);
    for (Index b = 0; b < link.width; ++b) {
      add_entry(sources_, static_cast<int>(r + link.first - effects.tree.position[r] + b),
                sd * effects.residuals.rotation[r * model_.layout.chain_width + b]);
    }
  }

  void gather(Index row) {
    sources_.clear();
    crossed_.clear();
    for (Index f = 0; f < count(design_.factors); ++f) {
      const Factor& factor = design_.factors[f];
      if (factor.level[row] == 0) continue;
      for (Index c = 0; c < count(factor.columns); ++c) {
        const int place = places_[model_.layout.effect(f, factor.level[row] - 1) + c];
        if (-1 - place >= model_.layout.crossed_effects) continue;  // it is a column of X
        (place >= 0 ? local_ : crossed_)
            .emplace_back(place >= 0 ? place : -1 - place, factor.columns[c][row]);
      }
    }
  }

  const LocalModel& model_;
  const Design& design_;
  const LocalFactor& factor_;
  const std::vector<int>& places_;
  const Vector& mean_;
  const GlobalRows& others_;
  PredictorMoments& moments_;
  Entries local_;
  Entries crossed_;
  Entries merged_;
  Entries sources_;
};

}  // namespace

PredictorMoments predictor_moments(const LocalModel& model, const Design& design,
                                   const Vector& theta, const Vector& mean,
                                   const Matrix& covariance) {
  const Layout& layout = model.layout;
  const LocalFactor factor = model.factor(model.effects, model.at(theta));
  const std::vector<int> places = model.places();
  const GlobalRows others = model.moments(model.at(theta), mean, covariance);
  const Vector zeros = Vector::Zero(design.rows);
  PredictorMoments moments{zeros, zeros, zeros, zeros};
  model.workers.for_each((design.rows + kRowsPerTask - 1) / kRowsPerTask, [&](Index task) {
    const Index first = task * kRowsPerTask;
    const Index size = std::min(kRowsPerTask, design.rows - first);
    std::vector<int> rows(size);
    std::iota(rows.begin(), rows.end(), static_cast<int>(first));
    std::vector<double> x(size * layout.tail);
    model.kernels.whiten(design, layout, rows.data(), size, x.data());
    Substitution substitution(model, design, factor, places, mean, others, moments);
    for (Index i = 0; i < size; ++i) substitution.run(first + i, &x[i * layout.tail]);
    Vector forms(size);
    model.kernels.quadratic_forms(
        x.data(), size, &others.tail[layout.crossed_effects * layout.tail], layout, forms.data());
    moments.global_variance.segment(first, size) += forms;
  });
  moments.variance += moments.global_variance;
  return moments;
}

}  // namespace elbo
