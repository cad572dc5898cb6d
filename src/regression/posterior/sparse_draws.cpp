#include "regression/posterior/sparse_draws.h"

#include <algorithm>

#include "numeric/random.h"

namespace elbo {
namespace {

constexpr Index kEffectsPerTask = 256;

// Some whole levels of one factor.
struct Task {
  Layout::Placement placed;
  std::vector<Index> effects;
};

void run(const Task& task, const LocalModel& model, const std::vector<Theta>& thetas,
         const Matrix& globals, std::uint64_t seed, Eigen::Ref<Matrix> values) {
  const Layout& layout = model.layout;
  const GlobalRows& stored = model.effects.sparse;
  const Index size = count(task.effects);
  Band sums(size, task.placed.width);
  Matrix tails(size, layout.coefficients + 1);
  std::vector<RandomStream> streams;
  for (Index i = 0; i < size; ++i) {
    const Index effect = task.effects[i];
    sums.row(i) = as_vector(stored.crossed).segment(effect * layout.band, sums.cols());
    tails.row(i) = as_vector(stored.tail).segment(effect * layout.tail, tails.cols());
    streams.emplace_back(seed,
                         layout.first_effect[task.placed.factor] + effect - task.placed.first);
  }
  values = -tails.leftCols(layout.coefficients) * globals;
  values.colwise() += tails.col(layout.coefficients);
  for (Index s = 0; s < values.cols(); ++s) {
    Band precision = thetas[s].site_scale * sums;
    add_level_priors(precision, thetas[s].precision[task.placed.factor], task.placed.width);
    const Band root = band_cholesky(std::move(precision));
    Vector scores = solve_upper_transposed<Vector>(root, thetas[s].site_scale * values.col(s));
    for (Index i = 0; i < size; ++i) scores[i] += streams[i].normal();
    values.col(s) = solve_upper(root, std::move(scores));
  }
}

}  // namespace

SparseDraws draw_sparse(const LocalModel& model, const std::vector<Theta>& thetas,
                        const Matrix& globals, const std::vector<bool>& needed,
                        std::uint64_t seed) {
  if (needed.empty()) return {};
  SparseDraws draws{std::vector<int>(needed.size()), {}};
  std::vector<Task> tasks;
  int rows = 0;
  for (const Layout::Placement& placed : model.layout.crossed) {
    const Index end = placed.first + model.layout.sizes[placed.factor].effects();
    for (Index first = placed.first; first < end; first += placed.width) {
      if (std::count(needed.begin() + first, needed.begin() + first + placed.width, true) == 0)
        continue;
      if (tasks.empty() || tasks.back().placed.factor != placed.factor ||
          count(tasks.back().effects) >= kEffectsPerTask) {
        tasks.push_back({placed, {}});
      }
      for (Index effect = first; effect < first + placed.width; ++effect) {
        tasks.back().effects.push_back(effect);
        draws.row[effect] = rows++;
      }
    }
  }
  draws.values.resize(rows, globals.cols());
  model.workers.for_each(count(tasks), [&](Index t) {
    run(tasks[t], model, thetas, globals, seed,
        draws.values.middleRows(draws.row[tasks[t].effects[0]], count(tasks[t].effects)));
  });
  return draws;
}

}  // namespace elbo
