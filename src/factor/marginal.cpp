#include "factor/marginal.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <string_view>
#include <unordered_map>
#include <utility>

#include "blackbox/density.h"
#include "numeric/dense.h"
#include "numeric/lane_math.h"
#include "numeric/quasi_random.h"

namespace elbo {

using portable::Lanes;

namespace {

// The points of a lattice that are nearest the origin. Even spacing follows a steep item's edge
// better than Gauss-Hermite nodes, most of which lie far out.
Nodes lattice_nodes(Index k, Index size) {
  const auto dimension = static_cast<double>(k);
  const Index side = 2 * std::lround(std::pow(size, 1 / dimension)) + 1;
  Matrix cube(k, std::lround(std::pow(side, dimension)));
  for (Index i = 0; i < cube.cols(); ++i) {
    for (Index a = 0, digits = i; a < k; ++a, digits /= side)
      cube(a, i) = static_cast<double>(digits % side) - static_cast<double>(side - 1) / 2;
  }
  const Vector radii = cube.colwise().norm();
  std::vector<Index> order(cube.cols());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(),
                   [&](Index a, Index b) { return radii[a] < radii[b]; });
  // This spacing's error equals the mass beyond the last point, until that is seven sds out.
  const double reach = radii[order[size - 1]];
  const double spacing = std::min(std::sqrt(2 * kPi / reach), 7 / reach);
  Nodes nodes{Matrix(k, size), Vector::Constant(size, dimension * std::log(spacing))};
  for (Index i = 0; i < size; ++i) nodes.points.col(i) = spacing * cube.col(order[i]);
  return nodes;
}

// One lattice if `size` is enough for it. Otherwise many sets of mirrored quasi-random points, a
// little wide since a posterior's tails outlast its curvature.
std::vector<Nodes> make_rules(Index k, Index size) {
  if (static_cast<double>(size) >= std::pow(4, k + 1)) return {lattice_nodes(k, size)};
  const auto dimension = static_cast<double>(k);
  const double width = 1 + 0.2 / std::sqrt(dimension);
  const double log_volume =
      dimension * (std::log(width) + kLogRootTwoPi) - std::log(static_cast<double>(size));
  const Index pairs = size / 2;
  const Matrix points = normal_points({0, k}, {0, std::max<Index>(8192, pairs)});
  std::vector<Nodes> rules;
  for (Index first = 0; first + pairs <= points.cols(); first += pairs) {
    Matrix both(k, size);
    both << points.middleCols(first, pairs), -points.middleCols(first, pairs);
    rules.push_back({width * both, both.colwise().squaredNorm().array() / 2 + log_volume});
  }
  return rules;
}

}  // namespace

class MarginalLikelihood::Decoder {
 public:
  Decoder(const FactorModel& model, const Vector& weights, const GraphKernels& kernels)
      : model_(model),
        weights_(weights),
        kernels_(kernels),
        precisions_(1 / (kLeastVariance + (2 * weights.tail(model.numbers).array()).exp())),
        log_precisions_(precisions_.array().log()) {}

  Eigen::Map<const Matrix> loadings() const {
    return {weights_.data(), model_.columns(), model_.factors};
  }

  // log p(y, z) less a constant, for a batch of z with ones in a last row. `slopes` gets a batch
  // for each column, of the derivative in its linear predictor.
  Batch log_joint(const double* y, const BatchMatrix& z, double* slopes) const {
    const Index size = model_.columns();
    std::fill_n(slopes, size * kLanes, 0.0);
    kernels_.add_product(slopes, weights_.data(), 1, size, z.data(), size, z.rows());
    Lanes total = 0.0;
    for (Index a = 0; a < model_.factors; ++a)
      total -= 0.5 * Lanes::load(&z(a, 0)) * Lanes::load(&z(a, 0));
    // One logarithm serves 16 binary cells, whose chances cannot underflow above e⁻⁴⁰ each.
    Lanes chances = 1.0;
    for (Index j = 0; j < size; ++j) {
      const Lanes eta = Lanes::load(slopes + j * kLanes);
      Lanes slope = 0.0;
      if (std::isnan(y[j])) {
        // A missing cell says nothing.
      } else if (j < model_.numbers) {
        slope = precisions_[j] * (y[j] - eta);
        total += 0.5 * (log_precisions_[j] - slope * (y[j] - eta));
      } else if (j < model_.numbers + model_.binaries) {
        const double sign = 2 * y[j] - 1;
        const Lanes chance = 1.0 / (1.0 + exp(min(-sign * eta, 40.0)));
        slope = sign * (1.0 - chance);
        chances = chances * chance;
      } else {
        const Lanes mean = exp(eta);
        slope = y[j] - mean;
        total += y[j] * eta - mean;
      }
      slope.store(slopes + j * kLanes);
      if (j % 16 == 15 || j == size - 1) total += log(std::exchange(chances, 1.0));
    }
    return total.batch();
  }

  // The negated second derivative in column j's linear predictor, from the first.
  double curvature(Index j, double y, double slope) const {
    if (std::isnan(y)) return 0;
    if (j < model_.numbers) return precisions_[j];
    return j < model_.numbers + model_.binaries ? std::abs(slope) * (1 - std::abs(slope))
                                                : y - slope;
  }

  // The derivative in a numeric column's log sd, summed over a batch with these `shares`.
  double log_sd_slope(Index j, const double* slopes, const double* shares) const {
    const Lanes slope = Lanes::load(slopes);
    return sum(Lanes::load(shares) * (slope * slope - precisions_[j])) *
           (1 / precisions_[j] - kLeastVariance);
  }

 private:
  const FactorModel& model_;
  const Vector& weights_;
  const GraphKernels& kernels_;
  Vector precisions_;
  Vector log_precisions_;
};

MarginalLikelihood::MarginalLikelihood(const FactorModel& model, const FactorRows& rows,
                                       const GraphKernels& kernels, Workers& workers)
    : model_(model), rows_(rows), kernels_(kernels), workers_(workers) {
  std::unordered_map<std::string_view, Index> places;
  for (Index i = 0; i < rows.values.cols(); ++i) {
    const std::string_view bytes(reinterpret_cast<const char*>(rows.values.col(i).data()),
                                 sizeof(double) * model.columns());
    const auto [place, is_new] = places.emplace(bytes, distinct_rows());
    if (is_new) distinct_.push_back({i, 0});
    ++distinct_[place->second].times;
  }
  const Index ample = model.factors == 1 ? 32 : model.factors == 2 ? 128 : 256;
  Index size = 16;
  while (2 * size <= std::min(ample, affordable_nodes())) size *= 2;
  rules_ = make_rules(model.factors, size);
  modes_.setZero(model.factors, distinct_rows());
  roots_.resize(model.factors * model.factors, distinct_rows());
}

// These keep a pass to about a tenth of a second. Data that are large after merging equal rows have
// many columns, and so posteriors that few nodes serve well.
Index MarginalLikelihood::affordable_nodes() const {
  return std::min<Index>(30'000'000 / (distinct_rows() * model_.columns()), 8192);
}

bool MarginalLikelihood::add_nodes() {
  const Index size = 4 * rules_[0].points.cols();
  if (size > affordable_nodes()) return false;
  rules_ = make_rules(model_.factors, size);
  return true;
}

double MarginalLikelihood::batch_cost() const {
  return static_cast<double>(model_.columns() * (20 + model_.factors));
}

// Newton's method, with the lanes trying eight lengths of each step. Any nodes give a valid rule,
// so a tenth of an sd is near enough. Returns the squared distance moved.
double MarginalLikelihood::find_mode(const Decoder& decoder, Index i, Vector& curvatures) {
  const Index k = model_.factors;
  const double* y = rows_.values.col(distinct_[i].row).data();
  constexpr Batch kLengths{1, 0.5, 0.2, 0.05, 1e-2, 1e-3, 1e-5, 0};
  BatchMatrix z = BatchMatrix::Ones(k + 1, kLanes);
  BatchMatrix slopes(model_.columns(), kLanes);
  Vector mode = modes_.col(i);
  Vector step = Vector::Zero(k);
  Matrix root;
  for (int iteration = 0; iteration < 50; ++iteration) {
    z.topRows(k) = (step * as_array(kLengths).matrix().transpose()).colwise() + mode;
    Index best = 0;
    as_array(decoder.log_joint(y, z, slopes.data())).maxCoeff(&best);
    mode = z.col(best).head(k);
    for (Index j = 0; j < model_.columns(); ++j)
      curvatures[j] = decoder.curvature(j, y[j], slopes(j, best));
    const Matrix scaled = curvatures.asDiagonal() * decoder.loadings();
    root = cholesky(Matrix::Identity(k, k) + scaled.transpose().lazyProduct(decoder.loadings()));
    const Vector half = solve_lower(root, decoder.loadings().transpose() * slopes.col(best) - mode);
    step = solve_lower_transposed(root, half);
    if (!(half.norm() > 0.1)) break;
  }
  const double moved = (root.transpose() * (mode + step - modes_.col(i))).squaredNorm();
  modes_.col(i) = mode + step;
  Eigen::Map<Matrix>(roots_.col(i).data(), k, k) =
      solve_lower_transposed(root, Matrix::Identity(k, k));
  return moved;
}

double MarginalLikelihood::recentre(const Vector& weights) {
  const Decoder decoder(model_, weights, kernels_);
  const double cost = 4 * batch_cost();
  Matrix totals = Matrix::Zero(model_.columns(), task_count(distinct_rows(), cost));
  Vector moves(distinct_rows());
  for_batches(workers_, distinct_rows(), cost, [&](Index i, Index task) {
    Vector curvatures(model_.columns());
    moves[i] = find_mode(decoder, i, curvatures);
    totals.col(task) += distinct_[i].times * curvatures;
  });
  information_.setConstant(weights.size(), static_cast<double>(rows_.values.cols()));
  information_.head(weights.size() - model_.numbers) =
      totals.rowwise().sum().replicate(model_.factors + 1, 1);
  return std::sqrt(moves.mean() / static_cast<double>(model_.factors));
}

// By Fisher's identity, the gradient is the posterior mean of the gradient given z.
Estimate MarginalLikelihood::evaluate(const Vector& weights) const {
  const Decoder decoder(model_, weights, kernels_);
  const Index k = model_.factors;
  const Index columns = model_.columns();
  const Index size = rules_[0].points.cols();
  const Index blocks = padded(k + 1) / kLanes;  // of a column's loadings and intercept
  const double cost = batch_cost() * static_cast<double>(size) / kLanes;
  struct Part {
    double value;
    BatchMatrix gradient;
    Vector log_sds;
    BatchMatrix slopes;
  };
  std::vector<Part> parts(
      task_count(distinct_rows(), cost),
      {0, BatchMatrix::Zero(blocks * columns, kLanes), Vector::Zero(model_.numbers),
       BatchMatrix(size / kLanes * columns, kLanes)});
  for_batches(workers_, distinct_rows(), cost, [&](Index i, Index task) {
    Part& part = parts[task];
    const double* y = rows_.values.col(distinct_[i].row).data();
    const Nodes& nodes = rules_[i % count(rules_)];
    const Eigen::Map<const Matrix> root(roots_.col(i).data(), k, k);
    Matrix points = Matrix::Zero(blocks * kLanes, size);
    points.topRows(k) = root.lazyProduct(nodes.points);
    points.topRows(k).colwise() += modes_.col(i);
    points.row(k).fill(1);

    Vector logs = nodes.log_volumes;
    BatchMatrix z(k + 1, kLanes);
    for (Index s = 0; s < size; s += kLanes) {
      z = points.block(0, s, k + 1, kLanes);
      logs.segment<kLanes>(s).array() +=
          as_array(decoder.log_joint(y, z, &part.slopes(s / kLanes * columns, 0)));
    }
    const double top = logs.maxCoeff();
    Vector shares = (logs.array() - top).exp();
    part.value += distinct_[i].times * (top + std::log(shares.sum() * root.diagonal().prod()));
    shares *= distinct_[i].times / shares.sum();

    for (Index s = 0; s < size; s += kLanes) {
      const auto slopes = part.slopes.middleRows(s / kLanes * columns, columns);
      const auto own = shares.segment<kLanes>(s);
      for (Index b = 0; b < blocks; ++b) {
        const Eigen::Matrix<double, kLanes, kLanes> weighted =
            points.block<kLanes, kLanes>(b * kLanes, s) * own.asDiagonal();
        kernels_.add_product(&part.gradient(b * columns, 0), slopes.data(), kLanes, 1,
                             weighted.data(), columns, kLanes);
      }
      for (Index j = 0; j < model_.numbers; ++j) {
        if (!std::isnan(y[j]))
          part.log_sds[j] += decoder.log_sd_slope(j, slopes.row(j).data(), own.data());
      }
    }
  });
  Estimate total{0, Vector::Zero(weights.size())};
  for (const Part& part : parts) {
    total.value += part.value;
    for (Index a = 0; a <= k; ++a) {
      total.gradient.segment(a * columns, columns) +=
          part.gradient.col(a % kLanes).segment(a / kLanes * columns, columns);
    }
    total.gradient.tail(model_.numbers) += part.log_sds;
  }
  return total;
}

}  // namespace elbo
