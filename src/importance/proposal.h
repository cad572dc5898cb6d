// A density over *outer* variables, which a batch of draws shares, and *inner* ones, which differ
// in each lane. It is x = centre + axes × t, where the t are independent and the first few are
// free-form. Inner variables beyond `centre` are standard normal.
#pragma once

#include <vector>

#include "importance/axis.h"
#include "numeric/eigen.h"

namespace elbo {

struct Proposal {
  Index outer;
  Index inner;
  Vector centre;
  Matrix axes;               // the outer variables depend only on the first `outer` axes
  std::vector<Axis> shapes;  // at least one for each outer axis
  double log_volume;         // log |det axes|

  Index size() const { return outer + inner; }
  Index fitted() const { return centre.size(); }

  // Each of these works on a point in each column.
  Matrix shape(Matrix normal_scores) const;
  Matrix place(Matrix t) const;
  // With `spread`, the free-form axes are stretched by that factor.
  Vector log_density(const Matrix& t, double spread = 1) const;

  // Changes to new coordinates t', where t = shift + stretch × t' and `stretch` is lower
  // triangular.
  void transform(const Vector& shift, const Matrix& stretch);
  // The same for one axis.
  void transform_axis(Index axis, double shift, double stretch);
};

}  // namespace elbo
