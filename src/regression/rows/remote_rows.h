// A row store whose shards lie in other processes. Each call goes to every shard as bytes, and
// their answers are added in order.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "regression/rows/row_source.h"

namespace elbo {

// Returns every shard's `answer()` to a request, or throws.
using Exchange = std::function<std::vector<std::string>(const std::string& request)>;

// Only one thread may use it.
std::unique_ptr<RowStore> remote_rows(Exchange exchange);

std::string answer(RowStore& shard, const std::string& request);

}  // namespace elbo
