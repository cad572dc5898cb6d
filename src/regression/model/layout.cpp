#include "regression/model/layout.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace elbo {
namespace {

// A parent with fewer levels is cheaper as a global, and leaves more top groups to share out.
constexpr Index kFewestParentLevels = 16;

bool has(const std::vector<Index>& factors, Index factor) {
  return std::find(factors.begin(), factors.end(), factor) != factors.end();
}

bool nests(const int* child, Index levels, const int* parent, Index rows) {
  std::vector<int> parent_of(levels + 1, 0);
  for (Index i = 0; i < rows; ++i) {
    int& known = parent_of[child[i]];
    if (known != 0 && known != parent[i]) return false;
    known = parent[i];
  }
  return true;
}

}  // namespace

Index FactorSize::width() const { return std::accumulate(terms.begin(), terms.end(), Index{0}); }

Layout::Layout(std::vector<FactorSize> factor_sizes, const Roles& roles, Index coefficient_count)
    : sizes(std::move(factor_sizes)),
      first_effect{0},
      coefficients(coefficient_count),
      tail(padded(coefficient_count + 1)) {
  for (const Index f : roles.chain) {
    depth_at.insert(depth_at.end(), sizes[f].width(), count(chain));
    chain.push_back({f, sizes[f].width(), chain_width});
    chain_width += sizes[f].width();
  }
  Index sparse_effects = 0;
  for (Index f = 0; f < count(sizes); ++f) {
    const Index effects = sizes[f].effects();
    first_effect.push_back(first_effect.back() + effects);
    if (has(roles.chain, f)) continue;
    if (has(roles.sparse, f)) {
      sparse.push_back({f, sizes[f].width(), sparse_effects});
      sparse_effects += effects;
      continue;
    }
    crossed.push_back({f, sizes[f].width(), crossed_effects});
    crossed_width += sizes[f].width();
    crossed_effects += effects;
  }
  band = band_step = crossed_effects;
}

Layout Layout::of_rows() const {
  Layout rows = *this;
  if (sparse.empty()) return rows;
  rows.banded = true;
  rows.expanded = std::exchange(rows.crossed, std::exchange(rows.sparse, {}));
  rows.coefficients = globals();
  rows.tail = padded(globals() + 1);
  rows.crossed_width = rows.crossed_effects = rows.band = 0;
  for (const Placement& placed : sparse) {
    rows.crossed_width += placed.width;
    rows.crossed_effects += sizes[placed.factor].effects();
    rows.band = std::max(rows.band, placed.width);
  }
  rows.band_step = rows.band - 1;
  return rows;
}

std::vector<Index> choose_chain(const std::vector<const int*>& levels, Index rows,
                                const std::vector<FactorSize>& sizes,
                                const std::vector<bool>& whole) {
  std::vector<Index> by_levels(sizes.size());
  std::iota(by_levels.begin(), by_levels.end(), 0);
  std::stable_sort(by_levels.begin(), by_levels.end(),
                   [&](Index a, Index b) { return sizes[a].levels > sizes[b].levels; });
  // Try each factor as the finest, and keep the chain that holds the most effects.
  std::vector<Index> best;
  Index most = 0;
  for (auto finest = by_levels.begin(); finest != by_levels.end(); ++finest) {
    // A factor with one level is a smooth, whose effects every row touches.
    if (sizes[*finest].levels == 1 || !whole[*finest]) continue;
    std::vector<Index> chain{*finest};
    for (auto next = finest + 1; next != by_levels.end(); ++next) {
      if (sizes[*next].levels >= kFewestParentLevels && whole[*next] &&
          nests(levels[chain.back()], sizes[chain.back()].levels, levels[*next], rows)) {
        chain.push_back(*next);
      }
    }
    Index effects = 0;
    for (const Index f : chain) effects += sizes[f].effects();
    if (effects > most) {
      most = effects;
      best = chain;
    }
  }
  return best;
}

}  // namespace elbo
