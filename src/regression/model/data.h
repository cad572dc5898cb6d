// A regression's data, η = offset + Xβ + Zu, as views of arrays that the caller owns.
#pragma once

#include <vector>

#include "numeric/batch.h"

namespace elbo {

// A grouping factor. Each level has one effect for each column.
struct Factor {
  const int* level;  // for each row, counted from 1; 0 where the row has none
  std::vector<const double*> columns;
};

// The core works with X = [1, columns - centre] × basis, whose coefficients are uncorrelated under
// their prior. That also keeps every later step well conditioned.
struct Design {
  Index rows;
  std::vector<const double*> columns;
  std::vector<double> centre;
  const double* basis;  // (1 + columns) × coefficients, column by column
  Index coefficients;
  std::vector<Factor> factors;
};

struct Response {
  const double* y;
  const double* weight;
  const double* offset;
  const double* start;  // a first guess at η
};

}  // namespace elbo
