// Integrates the local effects out of the exact likelihood, given draws of the globals in lanes.
// Each group's nodes follow its Gaussian factor, and nested groups are integrated level by level.
#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "numeric/lane_algebra.h"
#include "numeric/lane_math.h"
#include "regression/kernels/elimination.h"
#include "regression/kernels/kernels.h"

namespace elbo::ELBO_TARGET {

template <class Family>
class GroupIntegrator {
 public:
  GroupIntegrator(const Chunk& chunk, const Layout& layout, const GroupIntegral& integral)
      : chunk_(chunk),
        layout_(layout),
        integral_(integral),
        family_(integral.theta.family),
        factor_(eliminate(chunk.tree, chunk.sums, layout, integral.theta, nullptr)),
        values_(layout.chain_width * kLanes),
        top_(count(layout.chain) - 1) {
    for (Index depth = 0; depth <= top_; ++depth) {
      const Index nodes = integral.ladders[depth].back().size();
      const Index width = layout.chain[depth].width;
      work_.push_back({std::vector<double>(width * kLanes), std::vector<double>(width * kLanes),
                       std::vector<double>(nodes * width), std::vector<double>(nodes * kLanes)});
    }
    for (const double precision : factor_.precision) scales_.push_back(1 / std::sqrt(precision));
    set_bases();
  }

  Lanes total() {
    Lanes result = -factor_.log_root_precision;
    if (top_ < 0) {
      for (Index i = 0; i < chunk_.rows; ++i) {
        result += family_.log_kernel(family_.row(chunk_.y[i], chunk_.weight[i]), get(row_base_, i));
      }
      return result;
    }
    for (const Chunk::Group& group : chunk_.groups[top_])
      result += integrate(top_, group, group.rule);
    return result;
  }

  // Refines a group's rule after its children's. Their ancestors take a different value in each
  // lane.
  QuadratureEffort refine(Index depth, Index index, std::vector<std::vector<Chunk::Group>>& groups,
                          const std::vector<double>& tolerances) {
    constexpr Batch kSpread{-1.5, 1.5, 0.9, -0.9, -0.5, 0.5, 0.2, -0.2};
    Chunk::Group& group = groups[depth][index];
    const std::vector<Rule>& ladder = integral_.ladders[depth];
    QuadratureEffort effort{depth == 0 ? static_cast<double>(group.end - group.begin) : 0, 0};
    for (Index child = group.begin; depth > 0 && child < group.end; ++child) {
      set_means(depth, group);
      for (Index c = 0; c < layout_.chain[depth].width; ++c) {
        set_value(depth, c, scales_[group.effect + c] * Lanes::load(kSpread.data()));
      }
      effort += refine(depth - 1, child, groups, tolerances);
    }
    group.rule = std::min(group.rule, static_cast<int>(ladder.size()) - 2);
    Lanes coarse = integrate(depth, group, group.rule);
    while (group.rule + 1 < count(ladder)) {
      const Lanes fine = integrate(depth, group, group.rule + 1);
      const Batch gaps = abs(fine - coarse).batch();
      if (*std::max_element(gaps.begin(), gaps.end()) <= tolerances[depth]) break;
      if (++group.rule + 1 == count(ladder)) effort.unresolved += sum(fine - coarse) / kLanes;
      coarse = fine;
    }
    effort.evaluations = (effort.evaluations + 1) * static_cast<double>(ladder[group.rule].size());
    return effort;
  }

  // One shape serves every θ, so a θ counts by the variance that it gives the group.
  void add_masses(Index depth, const Chunk::Group& group, const Lanes& weight,
                  std::vector<std::vector<double>>& masses) {
    const Lanes whole = integrate(depth, group, group.rule);
    masses[group.effect].resize(integral_.ladders[depth][group.rule].size());
    for (Index k = 0; k < count(masses[group.effect]); ++k) {
      const Lanes share = weight * exp(get(work_[depth].terms, k) - whole);
      masses[group.effect][k] += sum(share) / factor_.precision[group.effect];
      for (Index child = group.begin; depth > 0 && child < group.end; ++child) {
        move_to_node(depth, k);
        add_masses(depth - 1, chunk_.groups[depth - 1][child], share, masses);
      }
    }
  }

 private:
  // For the group at hand in one level: its effects at node k are means + steps[k].
  struct Work {
    std::vector<double> means;  // width × lanes
    std::vector<double> pulls;  // prior precision × means
    std::vector<double> steps;  // nodes × width
    std::vector<double> terms;  // nodes × lanes: the logs of the rule's summands
  };

  ELBO_INLINE static Lanes get(const std::vector<double>& array, Index row) {
    return Lanes::load(&array[row * kLanes]);
  }
  ELBO_INLINE static void add(std::vector<double>& array, Index row, const Lanes& lanes) {
    (get(array, row) + lanes).store(&array[row * kLanes]);
  }
  ELBO_INLINE Lanes global(Index index) const {
    return Lanes::load(integral_.globals + index * kLanes);
  }

  // The parts of each row's η, and of each effect's regression, that come from the globals.
  void set_bases() {
    const Index crossed = layout_.crossed_width;
    const double* beta = integral_.globals + layout_.crossed_effects * kLanes;
    const EffectTree& tree = chunk_.tree;
    row_base_.resize(chunk_.rows * kLanes);
    for (Index i = 0; i < chunk_.rows; ++i) {
      const double* z = chunk_.z.data() + i * (layout_.chain_width + crossed) + layout_.chain_width;
      Lanes base = chunk_.offset[i];
      for (Index c = 0; c < crossed; ++c)
        base += z[c] * global(chunk_.crossed_column[i * crossed + c]);
      base.store(&row_base_[i * kLanes]);
    }
    add_product(row_base_.data(), {chunk_.x.data(), layout_.tail, 1}, beta, chunk_.rows,
                layout_.coefficients, kLanes);
    effect_base_.resize(tree.size() * kLanes);
    for (Index r = 0; r < tree.size(); ++r) {
      Lanes base = -factor_.centre[r];
      for (Index c = tree.crossed_start[r]; c < tree.crossed_start[r + 1]; ++c) {
        base += factor_.slopes.crossed[c] * global(tree.crossed_column[c]);
      }
      base.store(&effect_base_[r * kLanes]);
    }
    add_product(effect_base_.data(), {factor_.slopes.tail.data(), layout_.tail, 1}, beta,
                tree.size(), layout_.coefficients, kLanes);
  }

  ELBO_INLINE const double* slopes_of(Index effect) const {
    return &factor_.slopes.chain[effect * layout_.chain_width];
  }
  ELBO_INLINE double prior(Index a, Index b) const {
    return integral_.theta.chain_precision[a * layout_.chain_width + b];
  }
  ELBO_INLINE void set_value(Index depth, Index c, const Lanes& step) {
    (get(work_[depth].means, c) + step).store(&values_[(layout_.chain[depth].first + c) * kLanes]);
  }
  ELBO_INLINE void move_to_node(Index depth, Index k) {
    const Index width = layout_.chain[depth].width;
    for (Index c = 0; c < width; ++c) set_value(depth, c, work_[depth].steps[k * width + c]);
  }

  // The group's conditional means given its ancestors' current values. They become its own values.
  ELBO_INLINE void set_means(Index depth, const Chunk::Group& group) {
    const Layout::Placement& link = layout_.chain[depth];
    for (Index c = link.width - 1; c >= 0; --c) {
      const Index at = link.first + c;
      const double* slopes = slopes_of(group.effect + c);
      Lanes mean = -get(effect_base_, group.effect + c);
      for (Index b = at + 1; b < layout_.chain_width; ++b) mean -= slopes[b - at] * get(values_, b);
      mean.store(&work_[depth].means[c * kLanes]);
      mean.store(&values_[at * kLanes]);
    }
  }

  // Places the nodes, and starts each term with its weight and -u' precision u / 2.
  ELBO_INLINE void set_nodes(Index depth, const Chunk::Group& group, const Rule& rule) {
    const Index first = layout_.chain[depth].first;
    const Index width = layout_.chain[depth].width;
    Work& work = work_[depth];
    Lanes at_means = 0.0;
    for (Index c = 0; c < width; ++c) {
      Lanes pull = 0.0;
      for (Index b = 0; b < width; ++b) pull += prior(first + c, first + b) * get(work.means, b);
      pull.store(&work.pulls[c * kLanes]);
      at_means -= 0.5 * pull * get(work.means, c);
    }
    if (width == 1) {
      const double scale = scales_[group.effect];
      const double half_precision = prior(first, first) / 2;
      const Lanes pull = get(work.pulls, 0);
      for (Index k = 0; k < rule.size(); ++k) {
        const double step = work.steps[k] = scale * rule.nodes[k];
        (at_means - step * pull + (rule.log_volumes[k] - half_precision * step * step))
            .store(&work.terms[k * kLanes]);
      }
      return;
    }
    for (Index k = 0; k < rule.size(); ++k) {
      double* steps = &work.steps[k * width];
      double constant = rule.log_volumes[k];
      Lanes term = at_means;
      for (Index c = width - 1; c >= 0; --c) {
        const double* slopes = slopes_of(group.effect + c);
        double step = scales_[group.effect + c] * rule.nodes[k * width + c];
        double with_later = 0;
        for (Index b = c + 1; b < width; ++b) {
          step -= slopes[b - c] * steps[b];
          with_later += prior(first + c, first + b) * steps[b];
        }
        steps[c] = step;
        constant -= step * (prior(first + c, first + c) * step / 2 + with_later);
        term -= step * get(work.pulls, c);
      }
      (term + constant).store(&work.terms[k * kLanes]);
    }
  }

  // `Width` is the finest factor's, or zero for any.
  template <int Width>
  ELBO_INLINE void add_rows(const Chunk::Group& group, Index nodes) {
    const Index width = Width > 0 ? Width : layout_.chain[0].width;
    const double* steps = work_[0].steps.data();
    double* terms = work_[0].terms.data();
    const Family& family = family_;
    for (Index i = group.begin; i < group.end; ++i) {
      const double* z = &chunk_.z[i * (layout_.chain_width + layout_.crossed_width)];
      Lanes eta = get(row_base_, i);
      for (Index a = 0; a < layout_.chain_width; ++a) eta += z[a] * get(values_, a);
      const auto row = family.row(chunk_.y[i], chunk_.weight[i]);
      for (Index k = 0; k < nodes; ++k) {
        double step = z[0] * steps[k * width];
        for (Index c = 1; c < width; ++c) step += z[c] * steps[k * width + c];
        (Lanes::load(terms + k * kLanes) + family.log_kernel(row, eta + step))
            .store(terms + k * kLanes);
      }
    }
  }

  // The log integral over the group and all below it, less ½ Σ log precision.
  Lanes integrate(Index depth, const Chunk::Group& group, Index rung) {
    const Rule& rule = integral_.ladders[depth][rung];
    std::vector<double>& terms = work_[depth].terms;
    set_means(depth, group);
    set_nodes(depth, group, rule);
    if (depth > 0) {
      for (Index k = 0; k < rule.size(); ++k) {
        move_to_node(depth, k);
        for (Index child = group.begin; child < group.end; ++child) {
          const Chunk::Group& below = chunk_.groups[depth - 1][child];
          add(terms, k, integrate(depth - 1, below, below.rule));
        }
      }
    } else if (layout_.chain[0].width == 1) {
      add_rows<1>(group, rule.size());
    } else {
      add_rows<0>(group, rule.size());
    }
    Lanes top = get(terms, 0);
    for (Index k = 1; k < rule.size(); ++k) top = max(top, get(terms, k));
    Lanes mass = 0.0;
    for (Index k = 0; k < rule.size(); ++k) mass += exp(get(terms, k) - top);
    return top + log(mass);
  }

  const Chunk& chunk_;
  const Layout& layout_;
  const GroupIntegral& integral_;
  Family family_;
  LocalFactor factor_;
  std::vector<double> scales_;       // each effect's conditional sd
  std::vector<double> row_base_;     // rows × lanes
  std::vector<double> effect_base_;  // effects × lanes
  std::vector<double> values_;       // chain positions × lanes: the effects on the current path
  std::vector<Work> work_;
  Index top_;
};

}  // namespace elbo::ELBO_TARGET
