// Draws of some sparse effects, given draws of θ and the globals.
#pragma once

#include <cstdint>
#include <vector>

#include "regression/posterior/local_model.h"

namespace elbo {

struct SparseDraws {
  std::vector<int> row;  // of each sparse effect that was drawn
  Matrix values;         // a column for each draw
};

// Draws each level that has a `needed` effect. Its draws do not depend on which others are.
SparseDraws draw_sparse(const LocalModel& model, const std::vector<Theta>& thetas,
                        const Matrix& globals, const std::vector<bool>& needed, std::uint64_t seed);

}  // namespace elbo
