// Where each group effect lives in the linear algebra.
//
// The factor with the most effects, and the factors that it nests in, form the *chain*. Their
// effects are *local*: they are eliminated group by group, with no fill-in between the chain's top
// groups. Other factors with many effects are *sparse*, and are solved for by conjugate gradients.
// The rest are *crossed*. Their effects and the coefficients are *global*, in that order, and share
// one dense matrix.
#pragma once

#include <vector>

#include "regression/model/data.h"

namespace elbo {

struct FactorSize {
  Index levels;
  std::vector<Index> terms;  // the widths of its runs of correlated columns

  Index width() const;
  Index effects() const { return levels * width(); }
};

struct Roles {
  std::vector<Index> chain;  // finest first
  std::vector<Index> sparse;
};

struct Layout {
  struct Placement {
    Index factor;
    Index width;
    Index first;  // its first position in the chain, or its first global

    Index end() const { return first + width; }
  };

  Layout(std::vector<FactorSize> sizes, const Roles& roles, Index coefficients);

  // The layout that the kernels work in. If there are sparse factors it is `banded`: they take the
  // crossed ones' place, and those become the first columns of X.
  Layout of_rows() const;

  Index globals() const { return crossed_effects + coefficients; }
  const Placement& link_at(Index position) const { return chain[depth_at[position]]; }
  // Effects are numbered by factor, then level, then column.
  Index effect(Index factor, Index level) const {
    return first_effect[factor] + level * sizes[factor].width();
  }

  std::vector<FactorSize> sizes;
  std::vector<Index> first_effect;  // for each factor, and then the total
  std::vector<Placement> chain;     // finest first
  std::vector<Placement> crossed;
  std::vector<Placement> sparse;
  std::vector<Placement> expanded;  // the factors that are columns of X
  std::vector<Index> depth_at;      // for each position, its place in `chain`
  Index chain_width = 0;            // local effects that one row touches
  Index crossed_width = 0;          // crossed effects that one row touches
  Index crossed_effects = 0;
  // Between crossed effects a <= b, an entry is kept if b - a < band, at a × band_step + b.
  Index band = 0;
  Index band_step = 0;
  bool banded = false;
  Index coefficients;
  Index tail;  // the padded length of a row of X, with one spare place after the coefficients
};

// The factors of the chain, finest first. Only those that are `whole` in each shard can be in it.
std::vector<Index> choose_chain(const std::vector<const int*>& levels, Index rows,
                                const std::vector<FactorSize>& sizes,
                                const std::vector<bool>& whole);

}  // namespace elbo
