#include "regression/rows/memory_rows.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "regression/model/block_algebra.h"
#include "regression/model/residuals.h"

namespace elbo {
namespace {

// A chunk should fit the second-level cache, yet hold far more than the dense sums that it returns.
Index default_chunk_rows(const Layout& layout) {
  return std::max<Index>(4096, layout.globals() * layout.globals() / 32);
}

void blend(const Sites& from, const Sites& to, double share, Sites& result) {
  for (const auto field : {&Sites::precision, &Sites::shift}) {
    Eigen::Map<Vector>((result.*field).data(), count(result.*field)) =
        (1 - share) * as_vector(from.*field) + share * as_vector(to.*field);
  }
}

struct BatchSum {
  Batch values;

  void operator+=(const BatchSum& other) {
    for (Index lane = 0; lane < kLanes; ++lane) values[lane] += other.values[lane];
  }
};

struct WidestRow {
  double variance;
  const double* x;

  void operator+=(const WidestRow& other) {
    // The margin lets the first of equal rows win, whatever the rounding.
    if (other.variance > variance * (1 + 1e-6)) *this = other;
  }
};

class MemoryRows final : public RowSource {
 public:
  MemoryRows(const Design& design, const Response& response, const Layout& layout, Index chunk_rows,
             const Kernels& kernels, Workers& workers)
      : layout_(layout),
        kernels_(kernels),
        workers_(workers),
        likelihood_(kernels.likelihood(response.distribution)),
        rows_(design.rows) {
    const auto parts =
        partition_rows(design, layout, chunk_rows > 0 ? chunk_rows : default_chunk_rows(layout));
    chunks_.resize(parts.size());
    workers.for_each(count(parts), [&](Index c) {
      Chunk& chunk = chunks_[c] = make_chunk(design, response, layout, parts[c]);
      chunk.x.resize(chunk.rows * layout.tail);
      kernels.whiten(design, parts[c].data(), chunk.rows, chunk.x.data());
    });
    for (const Layout::Placement& link : layout.chain) ladders_.push_back(rule_ladder(link.width));
    if (!likelihood_->traits().parameters) fixed_normaliser_ = sum_normalisers({});
  }

  Index rows() const override { return rows_; }
  ResponseTraits traits() const override { return likelihood_->traits(); }

  double elimination_cost() const override {
    Index cost = 0;
    for (const Chunk& chunk : chunks_) {
      for (Index r = 0; r < chunk.tree.size(); ++r) {
        const Index crossed = chunk.tree.crossed_start[r + 1] - chunk.tree.crossed_start[r];
        cost += 10 + layout_.tail * layout_.tail / 32 + crossed * (crossed + layout_.tail) / 3;
      }
    }
    return static_cast<double>(cost);
  }

  const GlobalRows& global_sums() const override { return global_sums_; }

  Eliminated eliminate(const Theta& theta) const override {
    Eliminated total = sum([&](Index c) {
      Eliminated part{GlobalRows(layout_), 0};
      const LocalFactor factor =
          kernels_.eliminate(chunks_[c].tree, chunks_[c].sums, layout_, theta, &part.rows);
      part.log_normaliser = factor.square - factor.log_root_precision;
      return part;
    });
    total.rows.add(global_sums_, theta.site_scale);
    return total;
  }

  LocalSummary marginalise(const Theta& theta, const GlobalRows& globals, Coupling coupling,
                           bool to_rows) override {
    return sum([&](Index c) {
      Chunk& chunk = chunks_[c];
      const LocalFactor factor =
          coupling == Coupling::kFull
              ? kernels_.eliminate(chunk.tree, chunk.sums, layout_, theta, nullptr)
              : kernels_.eliminate(chunk.tree, decoupled(chunk, theta, globals), layout_,
                                   no_prior(layout_), nullptr);
      const EffectRows moments = kernels_.effect_moments(chunk.tree, factor, layout_, globals);
      if (to_rows) kernels_.row_moments(chunk, moments, layout_, globals);
      return LocalSummary{second_moments(chunk.tree, moments, layout_), factor.log_root_precision};
    });
  }

  Score score(const SiteTarget& target, Divergence divergence) const override {
    return sum(
        [&](Index c) { return likelihood_->visit_sites(chunks_[c], target, divergence, nullptr); });
  }

  Score propose_sites(const SiteTarget& target, Divergence divergence) override {
    return sum([&](Index c) {
      return likelihood_->visit_sites(chunks_[c], target, divergence, &chunks_[c].proposed_sites);
    });
  }

  void advance(double step) override {
    change_sites([&](Chunk& chunk) {
      std::swap(chunk.sites, chunk.previous_sites);
      blend(chunk.previous_sites, chunk.proposed_sites, step, chunk.sites);
    });
  }

  void retreat() override {
    change_sites([](Chunk& chunk) { blend(chunk.sites, chunk.previous_sites, 0.5, chunk.sites); });
  }

  double log_normaliser(const std::vector<double>& parameters) const override {
    return parameters.empty() ? fixed_normaliser_ : sum_normalisers(parameters);
  }

  Batch integrate(const Theta& theta, const BatchMatrix& globals) const override {
    const GroupIntegral integral{theta, globals.data(), ladders_};
    return sum([&](Index c) {
             return BatchSum{likelihood_->integrate(chunks_[c], layout_, integral)};
           })
        .values;
  }

  // An error of ε in each of J groups moves the scales by about ε √J of their sds.
  QuadratureEffort refine_rules(const Theta& theta, const BatchMatrix& globals) override {
    std::vector<double> tolerances;
    for (const Layout::Placement& link : layout_.chain) {
      tolerances.push_back(0.02 /
                           std::sqrt(static_cast<double>(layout_.sizes[link.factor].levels)));
    }
    const GroupIntegral integral{theta, globals.data(), ladders_};
    return sum([&](Index c) {
      return likelihood_->refine_rules(chunks_[c], layout_, integral, tolerances);
    });
  }

  void fit_residuals(const std::vector<WeightedBatch>& batches) override {
    if (layout_.chain.empty()) return;
    workers_.for_each(count(chunks_), [&](Index c) {
      Chunk& chunk = chunks_[c];
      const Index effects = chunk.tree.size();
      const Index slices = std::min<Index>(count(batches), 4);
      std::vector<std::vector<std::vector<double>>> masses(
          slices, std::vector<std::vector<double>>(effects));
      workers_.for_each(slices, [&](Index slice) {
        for (Index b = slice; b < count(batches); b += slices) {
          likelihood_->add_node_masses(chunk, layout_,
                                       {batches[b].theta, batches[b].globals.data(), ladders_},
                                       batches[b].weights, masses[slice]);
        }
      });
      const std::vector<double> vector(effects);
      const std::vector<double> matrix(effects * layout_.chain_width);
      chunk.residuals = {vector, matrix, matrix, vector};
      for (Index depth = 0; depth < count(chunk.groups); ++depth) {
        for (const Chunk::Group& group : chunk.groups[depth]) {
          Vector total = as_vector(masses[0][group.effect]);
          for (Index slice = 1; slice < slices; ++slice)
            total += as_vector(masses[slice][group.effect]);
          fit_residual_shape(ladders_[depth][group.rule], total.data(), group.effect, layout_,
                             chunk.residuals);
        }
      }
    });
  }

  Vector widest_row(const Matrix& covariance) const override {
    RowMatrix padded_covariance = RowMatrix::Zero(layout_.coefficients, layout_.tail);
    padded_covariance.leftCols(layout_.coefficients) = covariance;
    const WidestRow widest = sum([&](Index c) {
      const Chunk& chunk = chunks_[c];
      std::vector<double> forms(chunk.rows);
      kernels_.quadratic_forms(chunk.x.data(), chunk.rows, padded_covariance.data(), layout_,
                               forms.data());
      WidestRow best{0, chunk.x.data()};
      for (Index i = 0; i < chunk.rows; ++i) best += {forms[i], &chunk.x[i * layout_.tail]};
      return best;
    });
    return Eigen::Map<const Vector>(widest.x, layout_.coefficients);
  }

  LocalEffects local_effects() const override {
    LocalEffects all;
    for (const Chunk& chunk : chunks_) {
      all.append(chunk.tree, chunk.sums, chunk.residuals, 0, chunk.tree.size(), layout_);
    }
    return all;
  }

  LocalEffects decoupled_effects(const Theta& theta, const GlobalRows& globals) const override {
    LocalEffects all;
    all.decoupled = true;
    for (const Chunk& chunk : chunks_) {
      all.append(chunk.tree, decoupled(chunk, theta, globals), chunk.residuals, 0,
                 chunk.tree.size(), layout_);
    }
    return all;
  }

 private:
  // Adds up part(c) over the chunks in order, so that the threads cannot change the result.
  template <class Part>
  auto sum(Part part) const -> decltype(part(0)) {
    std::vector<decltype(part(0))> parts(chunks_.size());
    workers_.for_each(count(chunks_), [&](Index c) { parts[c] = part(c); });
    for (Index c = 1; c < count(parts); ++c) parts[0] += parts[c];
    return std::move(parts[0]);
  }

  double sum_normalisers(const std::vector<double>& parameters) const {
    return sum([&](Index c) { return likelihood_->log_normaliser(chunks_[c], parameters); });
  }

  template <class Change>
  void change_sites(Change change) {
    global_sums_ = sum([&](Index c) {
      change(chunks_[c]);
      return kernels_.assemble(chunks_[c], layout_);
    });
  }

  EffectRows decoupled(const Chunk& chunk, const Theta& theta, const GlobalRows& globals) const {
    const LocalFactor factor = kernels_.eliminate(chunk.tree, chunk.sums, layout_, theta, nullptr);
    const EffectRows joint = kernels_.effect_moments(chunk.tree, factor, layout_, globals);
    return decouple(chunk.tree, chunk.sums, joint, theta, layout_);
  }

  const Layout& layout_;
  const Kernels& kernels_;
  Workers& workers_;
  std::unique_ptr<Likelihood> likelihood_;
  Index rows_;
  std::vector<Chunk> chunks_;
  std::vector<std::vector<Rule>> ladders_;
  GlobalRows global_sums_;
  double fixed_normaliser_ = 0;
};

}  // namespace

std::unique_ptr<RowSource> rows_in_memory(const Design& design, const Response& response,
                                          const Layout& layout, Index chunk_rows,
                                          const Kernels& kernels, Workers& workers) {
  return std::make_unique<MemoryRows>(design, response, layout, chunk_rows, kernels, workers);
}

}  // namespace elbo
