// The model language's distributions of one variable, with Stan's names and parameters.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "graph/functions.h"

namespace elbo {

// Normalised. `ordered_logistic` takes η and the thresholds below and above the category.
Expr log_density(const std::string& name, const Expr& x, const std::vector<Expr>& parameters);

// log P(above < x <= upper). At least one end is given.
Expr log_probability(const std::string& name, const std::vector<Expr>& parameters,
                     const std::optional<Expr>& above, const std::optional<Expr>& upper);

}  // namespace elbo
