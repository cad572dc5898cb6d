#include "regression/posterior/effect_draws.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "numeric/random.h"
#include "regression/posterior/sparse_draws.h"

namespace elbo {
namespace {

constexpr Index kEffectsPerTask = 64;

// A skew-normal variable with mean zero and variance one: a normal plus a folded normal.
class SkewNormal {
 public:
  explicit SkewNormal(double skewness) {
    const double half_variance = 1 - 2 / kPi;
    const double half_third = kHalfMean * (4 / kPi - 1);
    const double limit = 0.999 / std::sqrt(half_variance);
    folded_ = std::clamp(std::cbrt(skewness / half_third), -limit, limit);
    plain_ = std::sqrt(1 - folded_ * folded_ * half_variance);
  }

  double draw(RandomStream& random) const {
    const double symmetric = plain_ * random.normal();
    return folded_ == 0 ? symmetric : symmetric + folded_ * (std::abs(random.normal()) - kHalfMean);
  }

 private:
  static constexpr double kHalfMean = 0.79788456080286536;  // of |Z|

  double folded_;
  double plain_;
};

// Some whole top groups, and where the draws of their effects go.
struct Task {
  LocalEffects part;
  std::vector<int> column;  // for each effect, or -1
};

std::vector<Task> plan(const LocalModel& model, const std::vector<int>& column_of) {
  const LocalEffects& all = model.effects;
  std::vector<Task> tasks;
  for (Index first = 0, last = 0; first < all.tree.size(); first = last) {
    while (all.tree.parent[last] >= 0) ++last;
    ++last;
    const auto begin = column_of.begin() + first;
    const auto end = column_of.begin() + last;
    if (*std::max_element(begin, end) < 0) continue;
    if (tasks.empty() || tasks.back().part.tree.size() >= kEffectsPerTask) tasks.emplace_back();
    tasks.back().part.append(all.tree, all.sums, all.residuals, first, last);
    tasks.back().column.insert(tasks.back().column.end(), begin, end);
  }
  return tasks;
}

void run(const Task& task, const LocalModel& model, const std::vector<Theta>& thetas,
         const Matrix& globals, const SparseDraws& sparse, std::uint64_t seed,
         Eigen::Ref<Matrix> draws) {
  const Layout& layout = model.layout;
  const EffectTree& tree = task.part.tree;
  const ResidualShapes& residuals = task.part.residuals;
  const bool shaped = !residuals.mean.empty();
  std::vector<RandomStream> streams;
  std::vector<SkewNormal> shapes;
  for (Index r = 0; r < tree.size(); ++r) {
    streams.emplace_back(seed, tree.id[r]);
    shapes.emplace_back(shaped ? residuals.skewness[r] : 0);
  }
  std::vector<double> sources(tree.size());
  std::vector<double> values(tree.size());
  const auto residual = [&](Index r) {
    if (!shaped) return sources[r];
    const Layout::Placement& link = layout.link_at(tree.position[r]);
    const double* rotation = &residuals.rotation[r * layout.chain_width];
    return std::inner_product(rotation, rotation + link.width,
                              &sources[r + link.first - tree.position[r]], 0.0);
  };
  for (Index s = 0; s < globals.cols(); ++s) {
    const LocalFactor factor = model.factor(task.part, thetas[s]);
    const double* beta = globals.data() + (s + 1) * globals.rows() - layout.coefficients;
    for (Index r = 0; r < tree.size(); ++r) sources[r] = shapes[r].draw(streams[r]);
    for (Index r = tree.size() - 1; r >= 0; --r) {
      double value = factor.centre[r] + residual(r) / std::sqrt(factor.precision[r]);
      for (Index j = 0; j < layout.coefficients; ++j)
        value -= factor.slopes.tail[r * layout.tail + j] * beta[j];
      for (Index a = 1, t = tree.parent[r]; t >= 0; ++a, t = tree.parent[t]) {
        value -= factor.slopes.chain[r * layout.chain_width + a] * values[t];
      }
      for (Index c = tree.crossed_start[r]; c < tree.crossed_start[r + 1]; ++c) {
        const Index column = tree.crossed_column[c];
        value -= factor.slopes.crossed[c] *
                 (layout.banded ? sparse.values(sparse.row[column], s) : globals(column, s));
      }
      values[r] = value;
      if (task.column[r] >= 0) draws(s, task.column[r]) = value;
    }
  }
}

}  // namespace

void draw_effects(const LocalModel& model, const Matrix& theta, const Matrix& globals,
                  const std::vector<int>& wanted, std::uint64_t seed, Eigen::Ref<Matrix> draws) {
  const std::vector<int> places = model.places();
  std::vector<int> column_of(model.effects.tree.size(), -1);
  std::vector<bool> needed(model.sparse_effects());
  for (Index column = 0; column < count(wanted); ++column) {
    const int place = places.at(wanted[column]);
    if (place >= 0) column_of[place] = static_cast<int>(column);
    if (place < 0 && -1 - place < count(needed)) needed[-1 - place] = true;
  }
  const std::vector<Task> tasks = plan(model, column_of);
  for (Index t = 0; model.layout.banded && t < count(tasks); ++t) {
    for (const int column : tasks[t].part.tree.crossed_column) needed[column] = true;
  }
  std::vector<Theta> thetas(tasks.empty() && needed.empty() ? 0 : theta.cols());
  for (Index s = 0; s < count(thetas); ++s) thetas[s] = model.at(theta.col(s));
  const SparseDraws sparse = draw_sparse(model, thetas, globals, needed, seed);
  for (Index column = 0; column < count(wanted); ++column) {
    const Index other = -1 - places[wanted[column]];
    if (other < 0) continue;
    draws.col(column) = other < count(needed) ? sparse.values.row(sparse.row[other])
                                              : globals.row(other - count(needed));
  }
  model.workers.for_each(
      count(tasks), [&](Index t) { run(tasks[t], model, thetas, globals, sparse, seed, draws); });
}

}  // namespace elbo
