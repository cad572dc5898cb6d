// Integrates the sparse factors' effects out of a store's sums, so that the engine meets them as it
// meets the local effects. Their means and their slopes on the globals are exact. Given the
// globals, q takes their levels to be independent, and `evidence_gap()` is what that costs.
#pragma once

#include <memory>

#include "regression/rows/row_source.h"

namespace elbo {

// The store has `layout.of_rows()`.
std::unique_ptr<RowSource> without_sparse_effects(RowStore& store, const Layout& layout);

}  // namespace elbo
