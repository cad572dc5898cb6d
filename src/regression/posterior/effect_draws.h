// Draws of chosen group effects, given draws of θ and the globals.
#pragma once

#include <cstdint>
#include <vector>

#include "regression/posterior/local_model.h"

namespace elbo {

// `theta` and `globals` have a column for each draw. Writes a column of `draws` for each of the
// `wanted` effects. An effect's draws do not depend on which others are wanted.
void draw_effects(const LocalModel& model, const Matrix& theta, const Matrix& globals,
                  const std::vector<int>& wanted, std::uint64_t seed, Eigen::Ref<Matrix> draws);

}  // namespace elbo
