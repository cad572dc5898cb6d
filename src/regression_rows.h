// The row store that a list from R describes.
#pragma once

#include <memory>

#include "regression/rows/row_source.h"
#include "regression_bridge.h"

namespace elbo {

// `rows` holds either `exchange`, a function that puts a request to every shard, or the number of
// `parts`, the function that gives a `part`, and the `folder` for rows that stay out of memory.
std::unique_ptr<RowStore> as_row_store(const Rcpp::List& rows, const Rcpp::List& structure,
                                       const Structure& model, const Rcpp::List& engine,
                                       Workers& workers);

}  // namespace elbo
