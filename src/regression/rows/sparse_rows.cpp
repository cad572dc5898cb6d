#include "regression/rows/sparse_rows.h"

#include <algorithm>
#include <cmath>
#include <deque>
#include <mutex>
#include <utility>

#include "numeric/quasi_random.h"
#include "regression/model/block_algebra.h"
#include "regression/model/priors.h"
#include "regression/model/sparse_effects.h"
#include "regression/rows/sparse_system.h"

namespace elbo {
namespace {

// The squared error that a solve may leave in the effects' means, in their sds: at the globals'
// mean, and for each global that is one sd from it.
constexpr double kCentreTolerance = 1e-4;
constexpr double kSlopeTolerance = 1e-2;
constexpr std::size_t kRemembered = 4;

struct Solution {
  SparseSystem system;
  SparseFactor factor;
  Eliminated globals;

  bool is_at(const Theta& theta) const {
    return theta.site_scale == system.theta().site_scale &&
           theta.precision == system.theta().precision;
  }
};

BatchMatrix stacked(const BatchMatrix& effects, const BatchMatrix& globals) {
  BatchMatrix whole(effects.rows() + globals.rows(), kLanes);
  whole.topRows(effects.rows()) = effects;
  whole.bottomRows(globals.rows()) = globals;
  return whole;
}

class SparseRows final : public RowSource {
 public:
  SparseRows(RowStore& store, const Layout& layout)
      : store_(store),
        layout_(layout),
        inner_(layout.of_rows()),
        size_(inner_.coefficients),
        mean_(Vector::Zero(size_)),
        variance_(Vector::Constant(size_, 0.01)),
        cost_(8 * store.elimination_cost() +
              static_cast<double>(inner_.crossed_effects * inner_.tail * 30)) {}

  Index rows() const override { return store_.rows(); }
  double elimination_cost() const override { return cost_; }

  GlobalRows global_sums() const override {
    const GlobalRows sums = store_.global_sums();
    return global_moments(linear_term(sums, inner_).tail(size_), dense_block(sums), layout_);
  }

  Eliminated eliminate(const Theta& theta) const override { return solve(theta)->globals; }

  double evidence_gap(const Theta& theta) const override {
    return solve(theta)->system.evidence_gap();
  }

  LocalSummary marginalise(const Theta& theta, const GlobalRows& globals, Coupling coupling,
                           bool to_rows) override {
    // Later solves start from this one, and from no other, so that threads cannot change them.
    anchor_ = solve(theta);
    anchor_is_current_ = true;
    recent_.clear();
    mean_ = linear_term(globals, layout_);
    const Matrix covariance = lower_triangle(globals, layout_).selfadjointView<Eigen::Lower>();
    variance_ = covariance.diagonal();

    const SparseFactor factor =
        coupling == Coupling::kFull ? anchor_->factor : decoupled(*anchor_, mean_);
    const GlobalRows moments = sparse_moments(factor, mean_, covariance, inner_);
    LocalSummary summary = store_.marginalise(theta, moments, coupling, to_rows);
    summary.log_root_precision += factor.root.col(0).array().log().sum();
    for (const Layout::Placement& placed : inner_.crossed) {
      const Vector total = level_moments(moments, placed, inner_).square.rowwise().sum();
      summary.second_moments[placed.factor] =
          Eigen::Map<const Matrix>(total.data(), placed.width, placed.width);
    }
    return summary;
  }

  Score score(const SiteTarget& target, Divergence divergence) const override {
    return store_.score(target, divergence);
  }
  Score propose_sites(const SiteTarget& target, Divergence divergence) override {
    return store_.propose_sites(target, divergence);
  }
  void advance(double step) override {
    store_.advance(step);
    follow_sites();
  }
  void retreat() override {
    store_.retreat();
    follow_sites();
  }
  double log_normaliser(const std::vector<double>& parameters) const override {
    return store_.log_normaliser(parameters);
  }

  // The bound E log p + entropy over the sparse effects, taken at mean ± ε. The sites' share of
  // that, -ε'Sε / 2, is replaced by its expectation, which leaves next to no noise.
  Batch integrate(const Theta& theta, const BatchMatrix& globals) const override {
    const auto solution = solve(theta);
    const BatchMatrix means = solution->factor.means(globals);
    const BatchMatrix residuals = shared_residuals(*solution);
    Batch values;
    Eigen::Map<LaneValues>(values.data()) =
        (log_joint(*solution, theta, means + residuals, globals) +
         log_joint(*solution, theta, means - residuals, globals) +
         column_dots(residuals, solution->system.times(residuals))) /
            2 -
        solution->factor.root.col(0).array().log().sum();
    return values;
  }

  QuadratureEffort refine_rules(const Theta& theta, const BatchMatrix& globals) override {
    const auto solution = solve(theta);
    QuadratureEffort effort = store_.refine_rules(
        theta, stacked(solution->factor.means(globals) + shared_residuals(*solution), globals));
    effort.evaluations *= 2;
    return effort;
  }

  // A level's skew, which the bound misses, is worth half the variance of the log joint's odd part.
  // That goes as precision⁻³, so its slope in the log scale is six times the prior's share.
  double sparse_error(const Theta& theta, const BatchMatrix& globals) const override {
    const auto solution = solve(theta);
    const Band& root = solution->factor.root;
    const BatchMatrix means = solution->factor.means(globals);
    const BatchMatrix residuals =
        solve_upper<BatchMatrix>(root, normal_points({256, root.rows()}, {0, kLanes}));
    const LaneValues odd = (log_joint(*solution, theta, means + residuals, globals) -
                            log_joint(*solution, theta, means - residuals, globals)) /
                           2;
    const Eigen::ArrayXd share =
        (solution->system.prior().col(0).array() / root.col(0).array().square()).min(1);
    const double scale_sd = 1 / std::sqrt(1 + 2 * (1 - share).square().sum());
    return odd.square().mean() / 2 * 6 * share.mean() * scale_sd;
  }

  void fit_residuals(const std::vector<WeightedBatch>& batches) override {
    std::vector<WeightedBatch> whole = batches;
    for (Index b = 0; b < count(whole); ++b) {
      const auto solution = solve(whole[b].theta);
      whole[b].globals = stacked(solution->factor.means(whole[b].globals) +
                                     solve_upper(solution->factor.root, solution->system.signs(b)),
                                 whole[b].globals);
    }
    store_.fit_residuals(whole);
  }

  WidestRow widest_row(const Matrix& covariance) const override {
    Matrix whole = Matrix::Zero(size_, size_);
    whole.bottomRightCorner(covariance.rows(), covariance.cols()) = covariance;
    const WidestRow widest = store_.widest_row(whole);
    return {widest.variance, widest.x.tail(covariance.rows())};
  }

  // A level keeps what the data and the other levels tell it, so that it can follow θ. The last
  // coefficients have no column in X, and carry the levels' common shifts.
  LocalEffects local_effects(const Theta& theta) override {
    const auto solution = solve(theta);
    const auto batches = static_cast<Index>(std::clamp(2e9 / cost_, 8.0, 256.0));
    const auto [shifts, precision] = solution->system.spread(batches);
    SparseFactor factor = solution->factor;
    factor.tails.middleCols(size_ - shifts.cols(), shifts.cols()) = shifts / kPriorScale;
    LocalEffects effects = store_.local_effects(theta);
    effects.sparse = as_sums(precision, factor, solution->system.prior(), theta.site_scale);
    return effects;
  }

  LocalEffects decoupled_effects(const Theta& theta, const GlobalRows& globals) override {
    const auto solution = solve(theta);
    const Vector mean = linear_term(globals, layout_);
    const SparseFactor factor = decoupled(*solution, mean);
    LocalEffects effects = store_.decoupled_effects(
        theta, sparse_moments(factor, mean, Matrix::Zero(size_, size_), inner_));
    const Band& precision = solution->system.own();
    effects.sparse = as_sums(precision, factor, 0 * precision, 1);
    return effects;
  }

 private:
  void follow_sites() {
    sums_ = level_blocks(store_.global_sums().crossed, inner_);
    anchor_is_current_ = false;
    recent_.clear();
  }

  Matrix dense_block(const GlobalRows& rows) const {
    const Eigen::Map<const RowMatrix> tails(rows.tail.data(), inner_.globals(), inner_.tail);
    return tails.bottomLeftCorner(size_, size_).selfadjointView<Eigen::Upper>();
  }

  std::shared_ptr<const Solution> solve(const Theta& theta) const {
    if (anchor_is_current_ && anchor_->is_at(theta)) return anchor_;
    std::unique_lock lock(mutex_);
    for (const auto& known : recent_) {
      if (known->is_at(theta)) return known;
    }
    lock.unlock();
    auto solution = std::make_shared<const Solution>(solve_anew(theta));
    lock.lock();
    recent_.push_front(solution);
    recent_.resize(std::min(recent_.size(), kRemembered));
    return solution;
  }

  // Solves S Y = T, where T is the effects' block with the globals and their linear term. With R
  // the residual, Y'(T + R) is T'S⁻¹T up to the square of the error.
  Solution solve_anew(const Theta& theta) const {
    const Index effects = inner_.crossed_effects;
    const Eliminated reduced = store_.eliminate(theta);
    SparseSystem system(store_, inner_, theta, sums_, level_blocks(reduced.rows.crossed, inner_));
    RowMatrix right = Eigen::Map<const RowMatrix>(reduced.rows.tail.data(), effects, inner_.tail);
    RowMatrix tails = anchor_ ? anchor_->factor.tails : RowMatrix::Zero(effects, inner_.tail);
    // The last column is solved at the globals' mean, where its error matters.
    const auto move_origin = [&](double by) {
      right.col(size_) -= right.leftCols(size_) * (by * mean_);
      tails.col(size_) -= tails.leftCols(size_) * (by * mean_);
    };
    Eigen::ArrayXd tolerances = Eigen::ArrayXd::Constant(inner_.tail, kCentreTolerance);
    tolerances.head(size_) = kSlopeTolerance / variance_.array();
    move_origin(1);
    for (Index first = 0; first < inner_.tail; first += kLanes) {
      BatchMatrix batch = tails.middleCols<kLanes>(first);
      right.middleCols<kLanes>(first) += system.solve(
          right.middleCols<kLanes>(first), batch, tolerances.segment<kLanes>(first).transpose());
      tails.middleCols<kLanes>(first) = batch;
    }
    move_origin(-1);

    Matrix explained = tails.leftCols(size_ + 1).transpose() * right.leftCols(size_ + 1);
    explained = (explained + Matrix(explained.transpose())) / 2;
    Eliminated globals{
        global_moments(
            linear_term(reduced.rows, inner_).tail(size_) - explained.col(size_).head(size_),
            dense_block(reduced.rows) - explained.topLeftCorner(size_, size_), layout_),
        reduced.log_normaliser + explained(size_, size_) / 2 -
            system.root().col(0).array().log().sum()};
    SparseFactor factor{system.root(), std::move(tails)};
    return {std::move(system), std::move(factor), std::move(globals)};
  }

  SparseFactor decoupled(const Solution& solution, const Vector& mean) const {
    const RowMatrix& joint = solution.factor.tails;
    RowMatrix tails = RowMatrix::Zero(joint.rows(), joint.cols());
    tails.col(size_) = joint.col(size_) - joint.leftCols(size_) * mean;
    return {band_cholesky(solution.system.own()), tails};
  }

  // One sd either way for each effect. All lanes share them, so the integral is smooth in the
  // globals.
  static BatchMatrix shared_residuals(const Solution& solution) {
    return solve_upper<BatchMatrix>(solution.factor.root,
                                    solution.system.signs(0).col(0).replicate<1, kLanes>());
  }

  LaneValues log_joint(const Solution& solution, const Theta& theta, const BatchMatrix& effects,
                       const BatchMatrix& globals) const {
    return as_array(store_.integrate(theta, stacked(effects, globals))).transpose() -
           column_dots(effects, symmetric_times(solution.system.prior(), effects)) / 2;
  }

  // The sums for unit dispersion that, with the prior, give this precision and the factor's tails.
  GlobalRows as_sums(const Band& precision, const SparseFactor& factor, const Band& prior,
                     double site_scale) const {
    GlobalRows sums(inner_);
    Eigen::Map<Band>(sums.crossed.data(), prior.rows(), prior.cols()) =
        (precision - prior) / site_scale;
    Eigen::Map<RowMatrix> tails(sums.tail.data(), prior.rows(), inner_.tail);
    for (Index first = 0; first < inner_.tail; first += kLanes) {
      tails.middleCols<kLanes>(first) =
          symmetric_times(precision, factor.tails.middleCols<kLanes>(first)) / site_scale;
    }
    return sums;
  }

  RowStore& store_;
  const Layout& layout_;
  Layout inner_;
  Index size_;  // of the globals
  Vector mean_, variance_;
  double cost_;
  Band sums_;
  std::shared_ptr<const Solution> anchor_;
  bool anchor_is_current_ = false;
  mutable std::mutex mutex_;
  mutable std::deque<std::shared_ptr<const Solution>> recent_;
};

}  // namespace

std::unique_ptr<RowSource> without_sparse_effects(RowStore& store, const Layout& layout) {
  return std::make_unique<SparseRows>(store, layout);
}

}  // namespace elbo
