#include "regression/rows/chunk_rows.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "regression/model/block_algebra.h"
#include "regression/model/residuals.h"
#include "regression/rows/chunk_store.h"

namespace elbo {
namespace {

// No more chunks' sums than this wait to be added.
constexpr Index kWave = 128;

// A chunk should fit the second-level cache, yet hold far more than the sums that it returns. Where
// that makes chunks few, a power of two shares them out evenly.
Index default_chunk_rows(const Layout& layout, Index rows) {
  const Index least = layout.banded ? 4 * layout.crossed_effects + layout.tail * layout.tail / 32
                                    : layout.globals() * layout.globals() / 32;
  if (least <= 4096) return 4096;
  while (rows >= 2 * least) rows = (rows + 1) / 2;
  return rows;
}

void blend(const Sites& from, const Sites& to, double share, Sites& result) {
  for (const auto field : {&Sites::precision, &Sites::shift}) {
    Eigen::Map<Vector>((result.*field).data(), count(result.*field)) =
        (1 - share) * as_vector(from.*field) + share * as_vector(to.*field);
  }
}

class ChunkRows final : public RowStore {
 public:
  ChunkRows(const RowParts& rows, const Layout& layout, const Kernels& kernels, Workers& workers)
      : layout_(layout),
        kernels_(kernels),
        workers_(workers),
        likelihood_(kernels.likelihood(rows.distribution)),
        chunks_(rows.folder) {
    for (Index part = 0; part < rows.parts; ++part) {
      rows.give(part, [&](const Design& design, const Response& response) {
        add(design, response,
            rows.chunk_rows > 0 ? rows.chunk_rows : default_chunk_rows(layout, design.rows));
      });
    }
    for (const Layout::Placement& link : layout.chain) ladders_.push_back(rule_ladder(link.width));
    if (!likelihood_->traits().parameters) fixed_normaliser_ = sum_normalisers({});
    cost_ = sum(ChunkStore::kEffects, [&](const Chunk& chunk) { return cost(chunk.tree); });
  }

  Index rows() const override { return rows_; }
  double elimination_cost() const override { return static_cast<double>(cost_); }
  GlobalRows global_sums() const override { return global_sums_; }

  Eliminated eliminate(const Theta& theta) const override {
    Eliminated total = sum(ChunkStore::kEffects, [&](const Chunk& chunk) {
      Eliminated part{GlobalRows(layout_), 0};
      const LocalFactor factor =
          kernels_.eliminate(chunk.tree, chunk.sums, layout_, theta, &part.rows);
      part.log_normaliser = factor.square - factor.log_root_precision;
      return part;
    });
    total.rows.add(global_sums_, theta.site_scale);
    return total;
  }

  BatchMatrix couple(const Theta& theta, const BatchMatrix& effects) const override {
    const auto need = layout_.crossed.size() > 1 ? ChunkStore::kColumns : ChunkStore::kEffects;
    return sum(need, [&](const Chunk& chunk) {
      BatchMatrix product = BatchMatrix::Zero(effects.rows(), kLanes);
      kernels_.couple(chunk, layout_, theta, effects.data(), product.data());
      return product;
    });
  }

  LocalSummary marginalise(const Theta& theta, const GlobalRows& globals, Coupling coupling,
                           bool to_rows) override {
    const auto summarise = [&](const Chunk& chunk, Chunk* rows) {
      const LocalFactor factor =
          coupling == Coupling::kFull
              ? kernels_.eliminate(chunk.tree, chunk.sums, layout_, theta, nullptr)
              : kernels_.eliminate(chunk.tree, decoupled(chunk, theta, globals), layout_,
                                   no_prior(layout_), nullptr);
      const EffectRows moments = kernels_.effect_moments(chunk.tree, factor, layout_, globals);
      if (rows != nullptr) kernels_.row_moments(*rows, moments, layout_, globals);
      return LocalSummary{second_moments(chunk.tree, moments, layout_), factor.log_root_precision};
    };
    return to_rows
               ? change(ChunkStore::kColumns, [&](Chunk& each) { return summarise(each, &each); })
               : sum(ChunkStore::kEffects,
                     [&](const Chunk& each) { return summarise(each, nullptr); });
  }

  Score score(const SiteTarget& target, Divergence divergence) const override {
    return sum(ChunkStore::kSites, [&](const Chunk& chunk) {
      return likelihood_->visit_sites(chunk, target, divergence, nullptr);
    });
  }

  Score propose_sites(const SiteTarget& target, Divergence divergence) override {
    return change(ChunkStore::kSites, [&](Chunk& chunk) {
      return likelihood_->visit_sites(chunk, target, divergence, &chunk.proposed_sites);
    });
  }

  void advance(double step) override {
    global_sums_ = change(ChunkStore::kColumns, [&](Chunk& chunk) {
      std::swap(chunk.sites, chunk.previous_sites);
      blend(chunk.previous_sites, chunk.proposed_sites, step, chunk.sites);
      return kernels_.assemble(chunk, layout_);
    });
  }

  void retreat() override {
    global_sums_ = change(ChunkStore::kColumns, [&](Chunk& chunk) {
      blend(chunk.sites, chunk.previous_sites, 0.5, chunk.sites);
      return kernels_.assemble(chunk, layout_);
    });
  }

  double log_normaliser(const std::vector<double>& parameters) const override {
    return parameters.empty() ? fixed_normaliser_ : sum_normalisers(parameters);
  }

  Batch integrate(const Theta& theta, const BatchMatrix& globals) const override {
    const GroupIntegral integral{theta, globals.data(), ladders_};
    return sum(ChunkStore::kColumns, [&](const Chunk& chunk) {
      return likelihood_->integrate(chunk, layout_, integral);
    });
  }

  // An error of ε in each of J groups moves the scales by about ε √J of their sds.
  QuadratureEffort refine_rules(const Theta& theta, const BatchMatrix& globals) override {
    if (layout_.chain.empty()) return {static_cast<double>(rows_), 0};
    std::vector<double> tolerances;
    for (const Layout::Placement& link : layout_.chain) {
      tolerances.push_back(0.02 /
                           std::sqrt(static_cast<double>(layout_.sizes[link.factor].levels)));
    }
    const GroupIntegral integral{theta, globals.data(), ladders_};
    return change(ChunkStore::kColumns, [&](Chunk& chunk) {
      return likelihood_->refine_rules(chunk, layout_, integral, tolerances);
    });
  }

  void fit_residuals(const std::vector<WeightedBatch>& batches) override {
    if (layout_.chain.empty()) return;
    workers_.for_each(chunks_.size(), [&](Index c) {
      chunks_.change(c, ChunkStore::kColumns, [&](Chunk& chunk) { fit_shapes(chunk, batches); });
    });
  }

  WidestRow widest_row(const Matrix& covariance) const override {
    RowMatrix padded_covariance = RowMatrix::Zero(layout_.coefficients, layout_.tail);
    padded_covariance.leftCols(layout_.coefficients) = covariance;
    return sum(ChunkStore::kColumns, [&](const Chunk& chunk) {
      std::vector<double> forms(chunk.rows);
      kernels_.quadratic_forms(chunk.x.data(), chunk.rows, padded_covariance.data(), layout_,
                               forms.data());
      Index best = 0;
      for (Index i = 1; i < chunk.rows; ++i)
        best = WidestRow::beats(forms[i], forms[best]) ? i : best;
      return WidestRow{forms[best],
                       as_vector(chunk.x).segment(best * layout_.tail, layout_.coefficients)};
    });
  }

  LocalEffects local_effects(const Theta&) override {
    return gather(false, [](const Chunk& chunk) { return chunk.sums; });
  }

  LocalEffects decoupled_effects(const Theta& theta, const GlobalRows& globals) override {
    return gather(true, [&](const Chunk& chunk) { return decoupled(chunk, theta, globals); });
  }

 private:
  void add(const Design& design, const Response& response, Index chunk_rows) {
    const auto parts = partition_rows(design, layout_, chunk_rows);
    const Index first = chunks_.size();
    chunks_.grow(count(parts));
    workers_.for_each(count(parts), [&](Index c) {
      Chunk chunk = make_chunk(design, response, layout_, parts[c]);
      chunk.x.resize(chunk.rows * layout_.tail);
      kernels_.whiten(design, layout_, parts[c].data(), chunk.rows, chunk.x.data());
      chunks_.put(first + c, std::move(chunk));
    });
    rows_ += design.rows;
  }

  // Adds up part(c) over the chunks in order, so that the threads cannot change the result.
  template <class Result>
  Result in_order(const std::function<void(Index, Result&)>& part) const {
    Result total{};
    for (Index first = 0; first < chunks_.size(); first += kWave) {
      std::vector<Result> parts(std::min(kWave, chunks_.size() - first));
      workers_.for_each(count(parts), [&](Index c) { part(first + c, parts[c]); });
      if (first == 0) total = std::move(parts[0]);
      for (Index c = first == 0 ? 1 : 0; c < count(parts); ++c) add_to(total, parts[c]);
    }
    return total;
  }

  template <class Task, class Result = std::invoke_result_t<Task, const Chunk&>>
  Result sum(ChunkStore::Need need, Task task) const {
    return in_order<Result>([&](Index c, Result& result) {
      chunks_.read(c, need, [&](const Chunk& chunk) { result = task(chunk); });
    });
  }

  template <class Task, class Result = std::invoke_result_t<Task, Chunk&>>
  Result change(ChunkStore::Need need, Task task) {
    return in_order<Result>([&](Index c, Result& result) {
      chunks_.change(c, need, [&](Chunk& chunk) { result = task(chunk); });
    });
  }

  double sum_normalisers(const std::vector<double>& parameters) const {
    return sum(ChunkStore::kSites,
               [&](const Chunk& chunk) { return likelihood_->log_normaliser(chunk, parameters); });
  }

  Index cost(const EffectTree& tree) const {
    const Index tail = layout_.tail;
    Index total = 0;
    for (Index r = 0; r < tree.size(); ++r) {
      const Index crossed = tree.crossed_start[r + 1] - tree.crossed_start[r];
      total += 10 + tail * tail / 32 + crossed * (std::min(crossed, layout_.band) + tail) / 3;
    }
    return total;
  }

  EffectRows decoupled(const Chunk& chunk, const Theta& theta, const GlobalRows& globals) const {
    const LocalFactor factor = kernels_.eliminate(chunk.tree, chunk.sums, layout_, theta, nullptr);
    const EffectRows joint = kernels_.effect_moments(chunk.tree, factor, layout_, globals);
    return decouple(chunk.tree, chunk.sums, joint, theta, layout_);
  }

  void fit_shapes(Chunk& chunk, const std::vector<WeightedBatch>& batches) const {
    const Index effects = chunk.tree.size();
    const Index slices = std::clamp<Index>(count(batches) / 4, 1, 4);
    std::vector<std::vector<std::vector<double>>> masses(slices,
                                                         std::vector<std::vector<double>>(effects));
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
  }

  LocalEffects gather(bool is_decoupled, const std::function<EffectRows(const Chunk&)>& sums) {
    LocalEffects all;
    all.decoupled = is_decoupled;
    for (Index c = 0; c < chunks_.size(); ++c) {
      const Chunk chunk = chunks_.take_effects(c);
      all.append(chunk.tree, sums(chunk), chunk.residuals, 0, chunk.tree.size());
    }
    return all;
  }

  const Layout& layout_;
  const Kernels& kernels_;
  Workers& workers_;
  std::unique_ptr<Likelihood> likelihood_;
  ChunkStore chunks_;
  Index rows_ = 0;
  Index cost_ = 0;
  std::vector<std::vector<Rule>> ladders_;
  GlobalRows global_sums_;
  double fixed_normaliser_ = 0;
};

}  // namespace

std::unique_ptr<RowStore> rows_in_chunks(const RowParts& rows, const Layout& layout,
                                         const Kernels& kernels, Workers& workers) {
  return std::make_unique<ChunkRows>(rows, layout, kernels, workers);
}

}  // namespace elbo
