#include "regression/model/layout.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace elbo {
namespace {

// A parent with fewer levels is cheaper as a global, and leaves more top groups to share out.
constexpr Index kFewestParentLevels = 16;

bool nests(const Factor& child, Index levels, const Factor& parent, Index rows) {
  std::vector<int> parent_of(levels + 1, 0);
  for (Index i = 0; i < rows; ++i) {
    int& known = parent_of[child.level[i]];
    if (known != 0 && known != parent.level[i]) return false;
    known = parent.level[i];
  }
  return true;
}

}  // namespace

Index FactorSize::width() const { return std::accumulate(terms.begin(), terms.end(), Index{0}); }

Layout::Layout(std::vector<FactorSize> factor_sizes, const std::vector<Index>& chained,
               Index coefficient_count)
    : sizes(std::move(factor_sizes)),
      first_effect{0},
      coefficients(coefficient_count),
      tail(padded(coefficient_count + 1)) {
  for (const Index f : chained) {
    depth_at.insert(depth_at.end(), sizes[f].width(), count(chain));
    chain.push_back({f, sizes[f].width(), chain_width});
    chain_width += sizes[f].width();
  }
  for (Index f = 0; f < count(sizes); ++f) {
    const Index effects = sizes[f].levels * sizes[f].width();
    first_effect.push_back(first_effect.back() + effects);
    if (std::find(chained.begin(), chained.end(), f) != chained.end()) continue;
    crossed.push_back({f, sizes[f].width(), crossed_effects});
    crossed_width += sizes[f].width();
    crossed_effects += effects;
  }
}

std::vector<Index> choose_chain(const Design& design, const std::vector<FactorSize>& sizes) {
  std::vector<Index> by_levels(sizes.size());
  std::iota(by_levels.begin(), by_levels.end(), 0);
  std::stable_sort(by_levels.begin(), by_levels.end(),
                   [&](Index a, Index b) { return sizes[a].levels > sizes[b].levels; });
  // Try each factor as the finest, and keep the chain that holds the most effects.
  std::vector<Index> best;
  Index most = 0;
  for (auto finest = by_levels.begin(); finest != by_levels.end(); ++finest) {
    if (sizes[*finest].levels == 1) continue;  // a smooth, whose effects every row touches
    std::vector<Index> chain{*finest};
    for (auto next = finest + 1; next != by_levels.end(); ++next) {
      if (sizes[*next].levels >= kFewestParentLevels &&
          nests(design.factors[chain.back()], sizes[chain.back()].levels, design.factors[*next],
                design.rows)) {
        chain.push_back(*next);
      }
    }
    Index effects = 0;
    for (const Index f : chain) effects += sizes[f].levels * sizes[f].width();
    if (effects > most) {
      most = effects;
      best = chain;
    }
  }
  return best;
}

}  // namespace elbo
