#include "regression/rows/sparse_system.h"

#include <cmath>
#include <utility>

#include "numeric/dense.h"
#include "numeric/random.h"
#include "regression/model/sparse_effects.h"

namespace elbo {
namespace {

// The error that a solve may leave in z' M⁻¹ z. That in z' log(M) z is smaller still.
constexpr double kProbeTolerance = 0.1;
// The standard error wanted of a level's variance, as a share of it.
constexpr double kVarianceError = 0.02;

Matrix upper_block(const Band& band, Index first, Index width) {
  Matrix block = Matrix::Zero(width, width);
  for (Index a = 0; a < width; ++a)
    block.row(a).tail(width - a) = band.row(first + a).head(width - a);
  return block;
}

Matrix symmetric_block(const Band& band, Index first, Index width) {
  return upper_block(band, first, width).selfadjointView<Eigen::Upper>();
}

}  // namespace

// The softest direction of M raises one factor's effects and lowers another's. Only the priors hold
// it, so its eigenvalue is about 1 / stiffness, and an error can exceed the residual by that much.
SparseSystem::SparseSystem(const RowStore& store, const Layout& layout, Theta theta,
                           const Band& sums, const Band& eliminated)
    : store_(store),
      layout_(layout),
      theta_(std::move(theta)),
      prior_(sparse_prior(theta_, layout)),
      own_(theta_.site_scale * sums + prior_),
      root_(band_cholesky(eliminated + prior_)),
      stiffness_((root_.col(0).array().square() / prior_.col(0).array()).mean()) {}

BatchMatrix SparseSystem::times(const BatchMatrix& effects) const {
  return store_.couple(theta_, effects) + symmetric_times(own_, effects);
}

BatchMatrix SparseSystem::whitened_times(const BatchMatrix& scores) const {
  return solve_upper_transposed(root_, times(solve_upper(root_, scores)));
}

ConjugateGradients SparseSystem::solve_whitened(BatchMatrix b, const LaneValues& tolerances) const {
  return {[this](const BatchMatrix& scores) { return whitened_times(scores); }, std::move(b),
          tolerances / stiffness_};
}

BatchMatrix SparseSystem::solve(const BatchMatrix& b, BatchMatrix& solution,
                                const LaneValues& tolerances) const {
  const ConjugateGradients change =
      solve_whitened(solve_upper_transposed<BatchMatrix>(root_, b - times(solution)), tolerances);
  solution += solve_upper(root_, change.solution);
  return upper_transposed_times(root_, change.residual);
}

BatchMatrix SparseSystem::signs(Index batch) const {
  RandomStream random(2, batch);
  BatchMatrix result(root_.rows(), kLanes);
  std::uint64_t bits = 0;
  for (Index i = 0; i < result.size(); ++i, bits >>= 1U) {
    if (i % 64 == 0) bits = random.bits();
    result.data()[i] = static_cast<double>(2 * (bits & 1U)) - 1;
  }
  return result;
}

// Hutchinson's estimate of a trace. M - I has none, and taking it out removes most of the noise.
double SparseSystem::evidence_gap() const {
  return -solve_whitened(signs(0), LaneValues::Constant(kProbeTolerance)).log_remainder().mean() /
         2;
}

// W = U K and M W. A step of inverse iteration takes equal shifts towards M's softest directions.
std::pair<Matrix, Matrix> SparseSystem::whitened_shifts() const {
  const Index size = layout_.crossed_width;
  RowMatrix pulls = RowMatrix::Zero(root_.rows(), padded(size));
  Index column = 0;
  for (const auto& [factor, width, first] : layout_.crossed) {
    for (Index i = 0; i < layout_.sizes[factor].effects(); ++i)
      pulls(first + i, column + i % width) = root_(first + i, 0);
    column += width;
  }
  RowMatrix shifts = pulls;
  for (Index first = 0; first < size; first += kLanes) {
    const ConjugateGradients solved =
        solve_whitened(pulls.middleCols<kLanes>(first), LaneValues::Constant(kProbeTolerance));
    shifts.middleCols<kLanes>(first) = solved.solution;
    pulls.middleCols<kLanes>(first) -= solved.residual;
  }
  const Matrix root = cholesky(shifts.leftCols(size).transpose() * pulls.leftCols(size));
  return {solve_lower(root, shifts.leftCols(size).transpose()).transpose(),
          solve_lower(root, pulls.leftCols(size).transpose()).transpose()};
}

// Let C = M⁻¹ - W W', and O = M - I, whose own blocks are zero. Those of C - I are the blocks of
// (I - C) O - W (M W)'. For random signs z, the first term is the mean of (z - C z)(O z)', which is
// small and so has little noise.
SparseSystem::Spread SparseSystem::spread(Index most_batches) const {
  const std::pair<Matrix, Matrix> whitened = whitened_shifts();
  const Matrix& shifts = whitened.first;
  const Matrix& pulls = whitened.second;
  Band excess = Band::Zero(root_.rows(), root_.cols());
  double noise = 0;
  double draws = 0;
  for (Index batch = 0; batch < most_batches; ++batch) {
    const BatchMatrix z = signs(batch);
    const BatchMatrix left = z - solve_whitened(z, LaneValues::Constant(kProbeTolerance)).solution +
                             shifts.lazyProduct(Matrix(shifts.transpose().lazyProduct(z)));
    const BatchMatrix right = whitened_times(z) - z;
    for (Index i = 0; i < excess.rows(); ++i) {
      for (Index k = 0; k < band_length(excess, i); ++k)
        excess(i, k) += (left.row(i).dot(right.row(i + k)) + left.row(i + k).dot(right.row(i))) / 2;
    }
    noise += left.cwiseProduct(right).squaredNorm() / static_cast<double>(excess.rows());
    draws += kLanes;
    if (std::sqrt(noise) < kVarianceError * (draws + excess.col(0).mean())) break;
  }
  Band precision = Band::Zero(root_.rows(), root_.cols());
  for (const auto& [factor, width, first] : layout_.crossed) {
    for (Index at = first; at < first + layout_.sizes[factor].effects(); at += width) {
      const Matrix shared = shifts.middleRows(at, width) * pulls.middleRows(at, width).transpose();
      const Spectrum parts =
          spectrum(symmetric_block(excess, at, width) / draws - (shared + shared.transpose()) / 2);
      const Matrix root = upper_block(root_, at, width);
      const Matrix prior = symmetric_block(prior_, at, width);
      const Matrix shrink = parts.with_values((1 + parts.values.array().max(-0.5)).inverse());
      // Noise must not leave a level less certain than its prior.
      const Matrix block =
          prior + clamp_eigenvalues(root.transpose() * shrink * root - prior, 0, kInfinity);
      for (Index a = 0; a < width; ++a)
        precision.row(at + a).head(width - a) = block.row(a).tail(width - a);
    }
  }
  Spread result;
  result.shifts = solve_upper(root_, shifts);
  result.precision = std::move(precision);
  return result;
}

}  // namespace elbo
