// A row store in this process.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "numeric/workers.h"
#include "regression/rows/row_source.h"

namespace elbo {

// Rows that arrive in parts, each of which holds whole top groups of the chain.
struct RowParts {
  using Take = std::function<void(const Design&, const Response&)>;

  Index parts;
  std::function<void(Index part, const Take& take)> give;
  std::string distribution;  // a name from kernels/likelihoods.h
  Index chunk_rows;          // zero leaves the choice to the store
  std::string folder;        // where to keep the rows, or empty for memory
};

// `layout` is that of the rows.
std::unique_ptr<RowStore> rows_in_chunks(const RowParts& rows, const Layout& layout,
                                         const Kernels& kernels, Workers& workers);

}  // namespace elbo
