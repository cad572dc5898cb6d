#include "regression/posterior/effect_moments.h"

#include <algorithm>

#include "numeric/dense.h"

namespace elbo {
namespace {

// Weighted sums of E[u] and of E[u u'].
std::vector<FactorMoments> empty_sums(const Layout& layout) {
  std::vector<FactorMoments> sums;
  for (const FactorSize& size : layout.sizes) {
    sums.push_back({Matrix::Zero(size.width(), size.levels),
                    Matrix::Zero(size.width() * size.width(), size.levels)});
  }
  return sums;
}

// Adds one run of draws, which share their θ.
void add_run(const LocalModel& model, const GlobalSample& sample, Index run,
             std::vector<FactorMoments>& sums) {
  const Layout& layout = model.layout;
  const Index first = sample.start[run];
  const Index size = sample.start[run + 1] - first;
  const double weight = sample.weights.segment(first, size).sum();
  const Vector shares = sample.weights.segment(first, size) / weight;
  const Vector mean = sample.globals.middleCols(first, size).lazyProduct(shares);
  const Matrix covariance = weighted_covariance(sample.globals.middleCols(first, size), shares);
  for (const auto& [factor, width, start] : layout.banded ? layout.expanded : layout.crossed) {
    for (Index level = 0, at = start; level < layout.sizes[factor].levels; ++level, at += width) {
      sums[factor].mean.col(level) += weight * mean.segment(at, width);
      for (Index i = 0; i < width * width; ++i) {
        const Index a = at + i % width;
        const Index b = at + i / width;
        sums[factor].covariance(i, level) += weight * (covariance(a, b) + mean[a] * mean[b]);
      }
    }
  }

  const EffectTree& tree = model.effects.tree;
  const Theta theta = model.at(sample.theta.middleCols(first, size) * shares);
  const GlobalRows others = model.moments(theta, mean, covariance);
  for (Index f = 0; layout.banded && f < count(layout.crossed); ++f) {
    const LevelMoments levels = level_moments(others, layout.crossed[f], layout);
    sums[layout.crossed[f].factor].mean += weight * levels.mean;
    sums[layout.crossed[f].factor].covariance += weight * levels.square;
  }
  const EffectRows moments =
      model.kernels.effect_moments(tree, model.factor(model.effects, theta), layout, others);
  const auto local_mean = [&](Index r) {
    return moments.tail[r * layout.tail + layout.coefficients];
  };
  for (const auto& [factor, width, position] : layout.chain) {
    for (Index r = 0; r < tree.size(); ++r) {
      if (tree.position[r] != position) continue;
      const Index level = (tree.id[r] - layout.first_effect[factor]) / width;
      for (Index a = 0; a < width; ++a) {
        sums[factor].mean(a, level) += weight * local_mean(r + a);
        for (Index b = 0; b < width; ++b) {
          const double shared =
              moments.chain[(r + std::min(a, b)) * layout.chain_width + std::abs(a - b)];
          sums[factor].covariance(a * width + b, level) +=
              weight * (shared + local_mean(r + a) * local_mean(r + b));
        }
      }
    }
  }
}

}  // namespace

std::vector<FactorMoments> effect_moments(const LocalModel& model, const GlobalSample& sample) {
  if (model.layout.sizes.empty()) return {};
  // The number of slices is fixed, so that the threads cannot change the order of the sums.
  const Index runs = count(sample.start) - 1;
  const Index slices = std::min<Index>(runs, 8);
  std::vector<std::vector<FactorMoments>> sums(slices, empty_sums(model.layout));
  model.workers.for_each(slices, [&](Index slice) {
    for (Index run = slice; run < runs; run += slices) add_run(model, sample, run, sums[slice]);
  });
  std::vector<FactorMoments> result = std::move(sums[0]);
  for (Index f = 0; f < count(result); ++f) {
    auto& [mean, covariance] = result[f];
    for (Index slice = 1; slice < slices; ++slice) {
      mean += sums[slice][f].mean;
      covariance += sums[slice][f].covariance;
    }
    for (Index i = 0; i < covariance.rows(); ++i) {
      covariance.row(i) -= mean.row(i % mean.rows()).cwiseProduct(mean.row(i / mean.rows()));
    }
  }
  return result;
}

}  // namespace elbo
