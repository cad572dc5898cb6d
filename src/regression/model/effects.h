// Symmetric matrices over effects and coefficients, stored by rows in their block structure.
// The same two shapes hold a precision, its factor and a covariance. A row's *tail* has one entry
// for each coefficient, and then one for the vector that goes with the matrix: the linear term of a
// precision, or the mean of a covariance.
#pragma once

#include <algorithm>
#include <cstdlib>
#include <vector>

#include "regression/model/layout.h"

namespace elbo {

// The pattern of the local rows. Each effect comes before its `parent`: the group's next column, or
// else the first column of the group above. A row touches only its ancestors and some globals.
struct EffectTree {
  std::vector<int> id;        // the effect's number in the whole model
  std::vector<int> position;  // in the chain; it has chain_width - 1 - position ancestors
  std::vector<int> parent;    // -1 at the top
  std::vector<int> crossed_start{0};
  std::vector<int> crossed_column;  // rising within a row; a parent has all of its child's

  Index size() const { return count(id); }
};

struct EffectRows {
  std::vector<double> chain;  // for each effect: itself, then its ancestors in order
  std::vector<double> tail;
  std::vector<double> crossed;  // as `crossed_column`

  EffectRows() = default;
  EffectRows(const EffectTree& tree, const Layout& layout)
      : chain(tree.size() * layout.chain_width),
        tail(tree.size() * layout.tail),
        crossed(tree.crossed_column.size()) {}
};

// For a precision, only the upper triangle is filled.
struct GlobalRows {
  std::vector<double> crossed;  // between crossed effects, within the layout's band
  std::vector<double> tail;     // a row for each global, and padding

  GlobalRows() = default;
  explicit GlobalRows(const Layout& layout)
      : crossed(layout.crossed_effects * layout.band),
        tail((layout.crossed_effects + layout.tail) * layout.tail) {}

  double crossed_entry(Index a, Index b, const Layout& layout) const {
    return std::abs(a - b) < layout.band
               ? crossed[std::min(a, b) * layout.band_step + std::max(a, b)]
               : 0;
  }

  void add(const GlobalRows& other, double scale);
  void operator+=(const GlobalRows& other) { add(other, 1); }
};

// Each local effect given its ancestors and the globals:
//   u = centre - slopes · (those variables) + e / sqrt(precision),  with e standard normal.
struct LocalFactor {
  EffectRows slopes;
  std::vector<double> centre;
  std::vector<double> precision;
  double log_root_precision = 0;  // ½ Σ log precision
  double square = 0;              // ½ Σ precision × centre²
};

// As residuals.h describes. It is empty where the residuals are standard normal.
struct ResidualShapes {
  std::vector<double> mean;
  std::vector<double>
      whitening;  // for each effect, chain_width places: from itself to its group's end
  std::vector<double> rotation;  // likewise, from its group's start
  std::vector<double> skewness;
};

// All that is needed to draw the local effects given θ and the globals.
struct LocalEffects {
  EffectTree tree;
  EffectRows sums;  // Z'ΛW and Z'h, for unit dispersion
  ResidualShapes residuals;
  GlobalRows sparse;       // the like for the sparse effects, each level given the globals alone
  bool decoupled = false;  // if so, the sums are the whole precision and θ plays no part

  // Adds the effects first, ..., last - 1 of `other`, which must be whole top groups.
  void append(const EffectTree& other_tree, const EffectRows& other_sums,
              const ResidualShapes& other_residuals, Index first, Index last);
  void operator+=(const LocalEffects& other) {
    append(other.tree, other.sums, other.residuals, 0, other.tree.size());
  }
};

// Calls visit(name, array) for each array of `local`, so that saving and loading share one list.
template <class Visit>
void for_each_array(LocalEffects& local, Visit visit) {
  visit("id", local.tree.id);
  visit("position", local.tree.position);
  visit("parent", local.tree.parent);
  visit("crossed_start", local.tree.crossed_start);
  visit("crossed_column", local.tree.crossed_column);
  visit("chain", local.sums.chain);
  visit("tail", local.sums.tail);
  visit("crossed", local.sums.crossed);
  visit("residual_mean", local.residuals.mean);
  visit("residual_whitening", local.residuals.whitening);
  visit("residual_rotation", local.residuals.rotation);
  visit("residual_skewness", local.residuals.skewness);
  visit("sparse_band", local.sparse.crossed);
  visit("sparse_tail", local.sparse.tail);
}

}  // namespace elbo
