#pragma once

#include "graph/graph.h"

namespace elbo {

// A thread needs 128 bytes for each slot outside the blocks. More throws std::length_error.
inline constexpr Index kMostLiveSlots = 20'000'000;

// Keeps what `outputs` need and, with `terms`, what those need. The outputs are slots.
Program compile(const Graph& graph, const std::vector<int>& outputs, bool terms);

}  // namespace elbo
