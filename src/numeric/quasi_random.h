// Evenly spread points that stand in for random draws. They are the same in every run.
#pragma once

#include "numeric/eigen.h"

namespace elbo {

// A run of whole numbers: first, first + 1, ..., first + size - 1.
struct Range {
  Index first;
  Index size;
};

// Some coordinates of some points of a scrambled Sobol sequence, mapped to the standard normal,
// with one point in each column. Variables that must be independent take different coordinates.
Matrix normal_points(Range coordinates, Range points);

// An even number of normal points in mirrored pairs. Their mean is zero, and where there are
// enough of them their covariance is exactly the identity.
Matrix standardised_points(Range coordinates, Index size);

}  // namespace elbo
