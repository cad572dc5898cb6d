// A row source for data in memory.
#pragma once

#include <memory>

#include "numeric/workers.h"
#include "regression/rows/row_source.h"

namespace elbo {

// Copies the rows into chunks of about `chunk_rows`, or of a size of its own choice if that is
// zero.
std::unique_ptr<RowSource> rows_in_memory(const Design& design, const Response& response,
                                          const Layout& layout, Index chunk_rows,
                                          const Kernels& kernels, Workers& workers);

}  // namespace elbo
