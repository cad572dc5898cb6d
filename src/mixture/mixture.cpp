#include "mixture/mixture.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <optional>

#include "numeric/random.h"
#include "optimize/restarts.h"

namespace elbo {
namespace {

constexpr Index kRowsPerTask = 8192;
constexpr double kRowsForStarts = 4000;
constexpr Index kMostSize = 50;

// The rows whose keys are in [from, from + share).
struct Slice {
  double from = 0;
  double share = 1;
};

class MixtureFitter {
 public:
  MixtureFitter(const MixtureModel& model, const MixtureRows& rows, const MixtureSettings& settings,
                MixtureKernel kernel, Workers& workers)
      : model_(model),
        rows_(rows),
        settings_(settings),
        kernel_(kernel),
        workers_(workers),
        size_(static_cast<double>(rows.weights.size())) {}

  // Components are exchangeable under Dirichlet weights, so each fit stands for size! modes of the
  // evidence.
  Mixture run() {
    std::optional<Mixture> best;
    Index last_gain = 0;
    const Index most = std::min<Index>(kMostSize, rows_.weights.size());
    for (Index size = std::max<Index>(1, settings_.size);
         size <= (settings_.size > 0 ? settings_.size : std::min(most, last_gain + 3)); ++size) {
      workers_.announce(std::to_string(size) + " components");
      for (const Covariance covariance : settings_.covariances) {
        if (size == 1 && covariance == Covariance::kShared && best) continue;
        Mixture fit = best_start(covariance, size);
        fit.report.log_evidence = fit.report.elbo;
        const Index used =
            model_.process ? 1 : (fit.components.sums().col(0).array() > 0.5).count();
        for (Index k = 0; k < used && !model_.process; ++k)
          fit.report.log_evidence += std::log(static_cast<double>(size - k));
        const bool spare = settings_.size == 0 && used < size && best;
        if (spare || (best && !(fit.report.log_evidence > best->report.log_evidence))) continue;
        best = std::move(fit);
        last_gain = size;
      }
    }
    Mixture& chosen = best.value();
    const double modes = chosen.report.log_evidence - chosen.report.elbo;
    if (!chosen.report.converged) ascend(chosen, {}, settings_.max_iterations, settings_.tolerance);
    chosen.report.log_evidence = chosen.report.elbo + modes;
    return chosen;
  }

 private:
  // The expected sums, and the entropy of the rows' q.
  std::pair<RowMatrix, double> expect(const Components& components, Slice slice) const {
    struct Task {
      const MixtureRows::Pattern* pattern;
      Index first;
      Index end;
    };
    std::vector<Task> tasks;
    for (const MixtureRows::Pattern& pattern : rows_.patterns) {
      const auto place = [&](double key) {
        return std::lower_bound(rows_.keys.begin() + pattern.first,
                                rows_.keys.begin() + pattern.end, key) -
               rows_.keys.begin();
      };
      const Index end = place(slice.from + slice.share);
      for (Index first = place(slice.from); first < end; first += kRowsPerTask)
        tasks.push_back({&pattern, first, std::min(end, first + kRowsPerTask)});
    }
    const Index groups = std::min<Index>(
        count(tasks), slice.share * size_ > kRowsPerTask || count(tasks) > 16 ? 16 : 1);
    const RowMatrix none = RowMatrix::Zero(components.size(), components.features());
    std::vector<std::pair<RowMatrix, double>> parts(groups + 1, {none, 0});
    workers_.for_each(groups, [&](Index group) {
      for (Index t = group; t < count(tasks); t += groups) {
        const auto& [pattern, first, end] = tasks[t];
        const RowMatrix coefficients = components.coefficients_without(pattern->missing);
        RowMatrix sums = none;
        parts[group].second += kernel_(
            {&rows_.columns(first, 0), &rows_.weights[first], rows_.columns.rows(), end - first,
             model_.own(), components.pairs(), coefficients.data(), components.size()},
            sums.data());
        components.impute(pattern->missing, sums);
        parts[group].first += sums;
      }
    });
    auto& [sums, log_normaliser] = parts[groups];
    for (Index group = 0; group < groups; ++group) {
      sums += parts[group].first;
      log_normaliser += parts[group].second;
    }
    return {sums, log_normaliser - sums.cwiseProduct(components.coefficients()).sum()};
  }

  // With q of the parameters at its optimum, the bound is the sums' marginal likelihood plus that
  // entropy.
  void ascend(Mixture& fit, Slice slice, Index iterations, double tolerance) const {
    Report& report = fit.report;
    report.converged = false;
    for (Index i = 0; i < iterations && !report.converged; ++i) {
      std::pair<RowMatrix, double> expected = expect(fit.components, slice);
      if (model_.process) sort_by_size(expected.first);
      const double bound = fit.components.update(expected.first) + expected.second;
      report.converged = i > 0 && bound - report.elbo < tolerance;
      report.trace.push_back(report.elbo = bound);
    }
  }

  // A stick gives the best bound with its largest pieces first.
  static void sort_by_size(RowMatrix& sums) {
    for (Index k = 0; k < sums.rows(); ++k) {
      Index largest = 0;
      sums.col(0).tail(sums.rows() - k).maxCoeff(&largest);
      sums.row(k).swap(sums.row(k + largest));
    }
  }

  // Stochastic natural gradients (Hoffman, Blei, Wang and Paisley, 2013): each step blends in the
  // sums that one batch would give if it were all the data.
  void ascend_in_batches(Mixture& fit, double share) const {
    RandomStream random(settings_.seed, 0);
    RowMatrix sums =
        fit.components.sums() * (rows_.weights.sum() / fit.components.sums().col(0).sum());
    const auto steps = static_cast<Index>(std::max(100.0, 2 / share));
    for (Index step = 0; step < steps; ++step) {
      const RowMatrix batch = expect(fit.components, {random.uniform() * (1 - share), share}).first;
      if (!(batch.col(0).sum() > 0)) continue;
      const double rate = std::pow(static_cast<double>(step + 2), -0.7);
      sums = (1 - rate) * sums + rate * rows_.weights.sum() / batch.col(0).sum() * batch;
      fit.components.update(sums);
    }
  }

  // Each component starts with the rows of a sample that are nearest to its seed. As in k-means++,
  // a row far from the seeds already chosen is likelier to be the next.
  Mixture seeded(Covariance covariance, Index size, Index start) const {
    RandomStream random(settings_.seed, 1 + start + 1000 * size);
    const Index own = model_.own();
    Matrix sample(own, std::min<Index>(500, rows_.weights.size()));
    for (Index i = 0; i < sample.cols(); ++i) {
      sample.col(i) =
          rows_.columns.row(sample.cols() < 500 ? i : static_cast<Index>(random.uniform() * size_));
    }
    Matrix scaled = sample;
    for (Index j = 0; j < model_.count_means.size(); ++j)
      scaled.row(2 + model_.numbers + 2 * j) /= 1 + model_.count_means[j];
    Vector distances = Vector::Constant(sample.cols(), 1e300 / 500);
    std::vector<Index> nearest(sample.cols());
    for (Index k = 0; k < size; ++k) {
      Index chosen = 0;
      for (double left = random.uniform() * distances.sum();
           chosen + 1 < sample.cols() && (left -= distances[chosen]) > 0;)
        ++chosen;
      for (Index i = 0; i < sample.cols(); ++i) {
        const double distance = (scaled.col(i) - scaled.col(chosen)).squaredNorm();
        if (distance < distances[i]) std::tie(distances[i], nearest[i]) = std::pair(distance, k);
      }
    }
    Mixture fit{Components(model_, covariance, size), {}};
    RowMatrix sums = RowMatrix::Zero(size, fit.components.features());
    for (Index i = 0; i < sample.cols(); ++i) {
      sums.row(nearest[i]).head(own) += sample.col(i).transpose();
      Index at = own;
      for (const auto& [a, b] : fit.components.pairs())
        sums(nearest[i], at++) += sample(a, i) * sample(b, i);
    }
    fit.components.update(sums);
    return fit;
  }

  // Starts are compared on a few thousand rows. The best is then brought near its optimum on them
  // all.
  Mixture best_start(Covariance covariance, Index size) const {
    const Slice some{
        0, std::min(1.0,
                    std::max(kRowsForStarts,
                             5.0 * static_cast<double>(size * (2 * model_.own() +
                                                               model_.numbers * model_.numbers))) /
                        size_)};
    const double weight = some.share * rows_.weights.sum();
    const Index least = size == 1 ? 2 : 4 + size;
    Mixture best = best_of_starts(
        [&](Index start) {
          Mixture fit = seeded(covariance, size, start);
          ascend(fit, some, std::min<Index>(settings_.max_iterations, 300),
                 2e-6 * weight + settings_.tolerance);
          return fit;
        },
        least, 6 * least, 1 + 1e-3 * weight);
    if (some.share < 1) best.report.trace.clear();
    if (settings_.batch_rows > 0 && static_cast<double>(settings_.batch_rows) < size_) {
      ascend_in_batches(best, static_cast<double>(settings_.batch_rows) / size_);
      ascend(best, {}, 1, 0);
      best.report.converged = true;
      return best;
    }
    ascend(best, {}, std::min<Index>(settings_.max_iterations, some.share < 1 ? 20 : 300),
           settings_.tolerance);
    return best;
  }

  const MixtureModel& model_;
  const MixtureRows& rows_;
  const MixtureSettings& settings_;
  MixtureKernel kernel_;
  Workers& workers_;
  double size_;
};

}  // namespace

MixtureRows::MixtureRows(const Eigen::Ref<const Matrix>& numbers,
                         const Eigen::Ref<const Matrix>& others, const Vector& row_weights)
    : columns(numbers.rows(), 1 + numbers.cols() + others.cols()), weights(numbers.rows()) {
  std::map<std::vector<Index>, std::vector<std::pair<double, Index>>> groups;
  RandomStream random(0, 0);
  for (Index i = 0; i < numbers.rows(); ++i) {
    std::vector<Index> missing;
    for (Index j = 0; j < numbers.cols(); ++j) {
      if (std::isnan(numbers(i, j))) missing.push_back(1 + j);
    }
    groups[missing].emplace_back(random.uniform(), i);
  }
  for (auto& [missing, members] : groups) {
    std::sort(members.begin(), members.end());
    patterns.push_back({count(keys), count(keys) + count(members), missing});
    for (const auto& [key, i] : members) {
      auto row = columns.row(count(keys));
      row[0] = 1;
      row.segment(1, numbers.cols()) = numbers.row(i);
      row.tail(others.cols()) = others.row(i);
      for (const Index j : missing) row[j] = 0;
      weights[count(keys)] = row_weights[i];
      keys.push_back(key);
    }
  }
}

Mixture fit_mixture(const MixtureModel& model, const MixtureRows& rows,
                    const MixtureSettings& settings, MixtureKernel kernel, Workers& workers) {
  return MixtureFitter(model, rows, settings, kernel, workers).run();
}

}  // namespace elbo
