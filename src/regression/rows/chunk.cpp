#include "regression/rows/chunk.h"

#include <algorithm>
#include <numeric>

namespace elbo {
namespace {

// A stable counting sort of `order` by level.
void sort_by(const int* level, Index levels, std::vector<int>& order) {
  std::vector<int> next(levels + 2, 0);
  for (const int row : order) ++next[level[row] + 1];
  std::partial_sum(next.begin(), next.end(), next.begin());
  std::vector<int> sorted(order.size());
  for (const int row : order) sorted[next[level[row]]++] = row;
  order.swap(sorted);
}

std::vector<double> gather(const double* values, const std::vector<int>& rows) {
  std::vector<double> result(rows.size());
  std::transform(rows.begin(), rows.end(), result.begin(), [&](int row) { return values[row]; });
  return result;
}

void gather_group_columns(const Design& design, const Layout& layout, const std::vector<int>& rows,
                          Chunk& chunk) {
  std::vector<const double*> columns;
  for (const auto* placements : {&layout.chain, &layout.crossed}) {
    for (const Layout::Placement& placed : *placements) {
      const Factor& factor = design.factors[placed.factor];
      columns.insert(columns.end(), factor.columns.begin(), factor.columns.end());
    }
  }
  chunk.z.reserve(rows.size() * columns.size());
  chunk.crossed_column.reserve(rows.size() * layout.crossed_width);
  for (const int row : rows) {
    for (const double* column : columns) chunk.z.push_back(column[row]);
    for (const Layout::Placement& placed : layout.crossed) {
      const Index first =
          placed.first + (design.factors[placed.factor].level[row] - 1) * placed.width;
      for (Index c = 0; c < placed.width; ++c) {
        chunk.crossed_column.push_back(static_cast<int>(first + c));
      }
    }
  }
}

class TreeBuilder {
 public:
  TreeBuilder(const Design& design, const Layout& layout, const std::vector<int>& rows,
              Chunk& chunk)
      : design_(design), layout_(layout), rows_(rows), chunk_(chunk) {}

  // Adds the groups that the rows begin, ..., end - 1 form at `depth`, each after its children.
  void add_groups(Index depth, int begin, int end) {
    const int* level = design_.factors[layout_.chain[depth].factor].level;
    for (int first = begin, last = begin; first < end; first = last) {
      while (last < end && level[rows_[last]] == level[rows_[first]]) ++last;
      Chunk::Group group{0, first, last};
      if (depth > 0) {
        const std::vector<Chunk::Group>& below = chunk_.groups[depth - 1];
        group.begin = static_cast<int>(below.size());
        add_groups(depth - 1, first, last);
        group.end = static_cast<int>(below.size());
        for (int child = group.begin; child < group.end; ++child) {
          chunk_.tree.parent[below[child].effect + layout_.chain[depth - 1].width - 1] =
              static_cast<int>(chunk_.tree.size());
        }
      }
      group.effect = static_cast<int>(chunk_.tree.size());
      add_effects(depth, level[rows_[first]] - 1, crossed_pattern(depth, first, last));
      chunk_.groups[depth].push_back(group);
    }
  }

 private:
  // The crossed effects that these rows touch. It also records where each row finds its own.
  std::vector<int> crossed_pattern(Index depth, int first, int last) {
    const Index width = layout_.crossed_width;
    std::vector<int> pattern(chunk_.crossed_column.begin() + first * width,
                             chunk_.crossed_column.begin() + last * width);
    std::sort(pattern.begin(), pattern.end());
    pattern.erase(std::unique(pattern.begin(), pattern.end()), pattern.end());
    for (Index i = first; i < last; ++i) {
      for (Index c = 0; c < width; ++c) {
        const int column = chunk_.crossed_column[i * width + c];
        chunk_.crossed_slot[(i * count(layout_.chain) + depth) * width + c] = static_cast<int>(
            std::lower_bound(pattern.begin(), pattern.end(), column) - pattern.begin());
      }
    }
    return pattern;
  }

  void add_effects(Index depth, Index level, const std::vector<int>& pattern) {
    const Layout::Placement& link = layout_.chain[depth];
    EffectTree& tree = chunk_.tree;
    for (Index c = 0; c < link.width; ++c) {
      tree.parent.push_back(c + 1 < link.width ? static_cast<int>(tree.size() + 1) : -1);
      tree.id.push_back(static_cast<int>(layout_.effect(link.factor, level) + c));
      tree.position.push_back(static_cast<int>(link.first + c));
      tree.crossed_column.insert(tree.crossed_column.end(), pattern.begin(), pattern.end());
      tree.crossed_start.push_back(static_cast<int>(tree.crossed_column.size()));
    }
  }

  const Design& design_;
  const Layout& layout_;
  const std::vector<int>& rows_;
  Chunk& chunk_;
};

}  // namespace

std::vector<std::vector<int>> partition_rows(const Design& design, const Layout& layout,
                                             Index target_rows) {
  std::vector<int> order(design.rows);
  std::iota(order.begin(), order.end(), 0);
  const int* top = nullptr;
  for (const Layout::Placement& link : layout.chain) {
    top = design.factors[link.factor].level;
    sort_by(top, layout.sizes[link.factor].levels, order);
  }
  std::vector<std::vector<int>> chunks;
  for (Index first = 0, last = 0; first < design.rows; first = last) {
    last = std::min(first + target_rows, design.rows);
    while (top != nullptr && last < design.rows && top[order[last]] == top[order[last - 1]]) ++last;
    chunks.emplace_back(order.begin() + first, order.begin() + last);
  }
  return chunks;
}

Chunk make_chunk(const Design& design, const Response& response, const Layout& layout,
                 const std::vector<int>& rows) {
  Chunk chunk;
  chunk.rows = count(rows);
  chunk.y = gather(response.y, rows);
  chunk.weight = gather(response.weight, rows);
  chunk.offset = gather(response.offset, rows);
  gather_group_columns(design, layout, rows, chunk);
  chunk.crossed_slot.resize(chunk.crossed_column.size() * layout.chain.size());
  chunk.groups.resize(layout.chain.size());
  if (!layout.chain.empty()) {
    TreeBuilder(design, layout, rows, chunk)
        .add_groups(count(layout.chain) - 1, 0, static_cast<int>(rows.size()));
  }

  // With next to no spread about the first guess, the first sites are Newton's.
  chunk.sites = {std::vector<double>(rows.size(), 0.0), std::vector<double>(rows.size(), 0.0)};
  chunk.proposed_sites = chunk.previous_sites = chunk.sites;
  chunk.mean = gather(response.start, rows);
  for (Index i = 0; i < chunk.rows; ++i) chunk.mean[i] -= chunk.offset[i];
  chunk.variance.assign(rows.size(), 0.01);
  return chunk;
}

}  // namespace elbo
