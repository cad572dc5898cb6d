#include "regression/rows/column_factor.h"

#include <algorithm>

#include "numeric/dense.h"

namespace elbo {

// Each slice of rows is folded into its own triangle, a block at a time, and the triangles into one.
Matrix column_factor(const std::vector<const double*>& columns, const std::vector<double>& centre,
                     const double* weights, Index rows, Workers& workers) {
  const Index width = 1 + count(columns);
  const Index block = std::max<Index>(256, 8 * width);
  const Index slice = 16 * block;
  const Index slices = (rows + slice - 1) / slice;
  Matrix triangles = Matrix::Zero(slices * width, width);
  workers.for_each(slices, [&](Index s) {
    auto triangle = triangles.middleRows(s * width, width);
    const Index end = std::min(rows, (s + 1) * slice);
    for (Index first = s * slice; first < end; first += block) {
      const Index size = std::min(block, end - first);
      const Eigen::ArrayXd root = Eigen::Map<const Eigen::ArrayXd>(weights + first, size).sqrt();
      Matrix stacked(width + size, width);
      stacked.topRows(width) = triangle;
      stacked.col(0).tail(size) = root;
      for (Index j = 1; j < width; ++j) {
        stacked.col(j).tail(size) = root * (Eigen::Map<const Eigen::ArrayXd>(columns[j - 1] + first, size) - centre[j - 1]);
      }
      triangle = qr_triangle(std::move(stacked));
    }
  });
  return qr_triangle(std::move(triangles));
}

}  // namespace elbo
