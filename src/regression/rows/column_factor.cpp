#include "regression/rows/column_factor.h"

#include <algorithm>

namespace elbo {

// Each slice of rows is folded into its own triangle, a block at a time, and the triangles into
// one.
Matrix column_factor(const std::vector<const double*>& columns, const std::vector<double>& centre,
                     const double* weights, Index rows, const Kernels& kernels, Workers& workers) {
  using Values = Eigen::Map<const Eigen::ArrayXd>;
  constexpr Index kBlock = 128;
  const Index width = 1 + count(columns);
  const Index slice = std::max<Index>(8192, 16 * width);
  std::vector<RowMatrix> triangles((rows + slice - 1) / slice, RowMatrix::Zero(width, width));
  workers.for_each(count(triangles), [&](Index s) {
    const Index end = std::min(rows, (s + 1) * slice);
    Eigen::ArrayXXd block(kBlock, width);
    for (Index first = s * slice; first < end; first += kBlock) {
      const Index size = std::min(kBlock, end - first);
      block.bottomRows(kBlock - size).setZero();
      block.col(0).head(size) = Values(weights + first, size).sqrt();
      for (Index j = 1; j < width; ++j) {
        block.col(j).head(size) =
            block.col(0).head(size) * (Values(columns[j - 1] + first, size) - centre[j - 1]);
      }
      kernels.absorb_rows(triangles[s].data(), block.data(), kBlock, width);
    }
  });
  for (Index s = 1; s < count(triangles); ++s) {
    Matrix block = Matrix::Zero(padded(width), width);
    block.topRows(width) = triangles[s];
    kernels.absorb_rows(triangles[0].data(), block.data(), block.rows(), width);
  }
  return triangles[0];
}

}  // namespace elbo
