// A run of rows that holds whole top groups of the chain, with their sites and local effects.
// It is the unit of work for a thread, and only sums over the globals ever leave it.
#pragma once

#include <vector>

#include "regression/model/data.h"
#include "regression/model/effects.h"

namespace elbo {

// Each row's likelihood is stood in for by exp(shift × v - precision × v² / 2), v = η - offset.
struct Sites {
  std::vector<double> precision;
  std::vector<double> shift;
};

struct Chunk {
  struct Group {
    int effect;  // the first of its effects in `tree`
    int begin;   // its rows, or its groups in the level below
    int end;
    int rule = 0;  // its place on the ladder of quadrature rules
  };

  Index rows = 0;
  std::vector<double> y, weight, offset;
  std::vector<double> x;            // rows × tail
  std::vector<double> z;            // for each row: the chain's columns, then the crossed factors'
  std::vector<int> crossed_column;  // rows × crossed_width: the globals that a row touches
  std::vector<int> crossed_slot;    // where each of those is in the row's group, at each level

  std::vector<std::vector<Group>> groups;  // by level of the chain, finest first
  EffectTree tree;
  EffectRows sums;
  ResidualShapes residuals;

  Sites sites;
  Sites proposed_sites;
  Sites previous_sites;
  std::vector<double> mean, variance;  // of η - offset under the current q
};

// The rows of each chunk, sorted by the chain. A chunk ends with the top group that brings it to
// `target_rows`.
std::vector<std::vector<int>> partition_rows(const Design& design, const Layout& layout,
                                             Index target_rows);

// Everything but `x`, which a kernel fills.
Chunk make_chunk(const Design& design, const Response& response, const Layout& layout,
                 const std::vector<int>& rows);

}  // namespace elbo
