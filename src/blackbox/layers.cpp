#include "blackbox/layers.h"

namespace elbo {
namespace {

Expr sinh(const Expr& x) { return 0.5 * (exp(x) - exp(-x)); }

Expr asinh(const Expr& x) {
  const Expr size = log(abs(x) + sqrt(x * x + 1.0));
  return select(x < 0.0, -size, size);
}

// What later variables see of earlier ones. The limit keeps a heavy tail from being exponentiated.
Expr limited(const Expr& x) { return select(x < -6.0, -6.0, select(6.0 < x, 6.0, x)); }

// sinh(w) has the slope cosh(w) = sqrt(1 + y²), and asinh(x) has 1 / sqrt(1 + x²).
Expr skew_log_slopes(const Expr& log_tail, const Expr& x, const Expr& y) {
  return log_tail + 0.5 * (log1p(y * y) - log1p(x * x));
}

}  // namespace

Layers::Layers(Graph& graph, Shape shape, Index size, const Matrix& directions, bool turning)
    : size_(size), location_(graph.setting(size)), log_scales_(graph.setting(size)) {
  if (shape == Shape::kFullRank || shape == Shape::kFlow) triangle_ = graph.setting(size * size);
  for (Index k = 0; k < directions.cols(); ++k) {
    const double* first = directions.col(k).data();
    const Expr direction(std::vector<double>(first, first + size));
    stretches_.push_back({turning ? direction + graph.setting(size) : direction, graph.setting(1)});
  }
  if (shape != Shape::kFlow) return;
  skew_ = {graph.setting(size), graph.setting(size)};
  for (int layer = 0; layer < 2 && size > 1; ++layer) {
    autoregressions_.push_back(
        {graph.setting(size * size), graph.setting(size * size), graph.setting(size * size)});
  }
}

Expr Layers::below_diagonal(const Expr& matrix, const Expr& x) const {
  return apply_to_matrices(Op::kLowerProduct, {matrix, x}, {size_, size_, 1});
}

Mapped Layers::stretched(const Stretch& layer, const Mapped& x, double sign) const {
  const Expr& u = layer.direction;
  const Expr share = (exp(sign * layer.log_stretch) - 1.0) * sum(u * x.values) / sum(u * u);
  return {x.values + share * u, x.log_slopes + layer.log_stretch / static_cast<double>(size_)};
}

Mapped Layers::regressed(const Autoregression& layer, const Mapped& x) const {
  const Expr seen = limited(x.values);
  const Expr log_scales = below_diagonal(layer.scales, seen);
  return {x.values * exp(log_scales) + below_diagonal(layer.lines, seen) +
              below_diagonal(layer.curves, seen * seen - 1.0),
          x.log_slopes + log_scales};
}

// Solves for one variable at a time, and adds its column of each matrix to the sums of the later
// ones.
Mapped Layers::unregressed(const Autoregression& layer, const Mapped& y) const {
  std::vector<Expr> values;
  std::vector<Expr> log_slopes;
  Expr rest = y.values;
  Expr log_scales(std::vector<double>(size_, 0.0));
  for (Index j = 0; j < size_; ++j) {
    log_slopes.push_back(y.log_slopes.slice(j, 1) + log_scales.slice(0, 1));
    values.push_back(rest.slice(0, 1) * exp(-log_scales.slice(0, 1)));
    const Index later = size_ - j - 1;
    if (later == 0) break;
    const auto column = [&](const Expr& matrix) { return matrix.slice(j * size_ + j + 1, later); };
    const Expr seen = limited(values.back());
    log_scales = log_scales.slice(1, later) + column(layer.scales) * seen;
    rest = rest.slice(1, later) - column(layer.lines) * seen -
           column(layer.curves) * (seen * seen - 1.0);
  }
  return {join(values), join(log_slopes)};
}

Mapped Layers::reversed(const Mapped& x) const {
  return {x.values.slice(size_ - 1, size_, -1), x.log_slopes.slice(size_ - 1, size_, -1)};
}

Mapped Layers::forward(const Expr& noise) const {
  Mapped x{noise, Expr(std::vector<double>(size_, 0.0))};
  if (skew_) {
    const Expr y = sinh(exp(skew_->log_tail) * asinh(noise) + skew_->skew);
    x = {y, skew_log_slopes(skew_->log_tail, noise, y)};
  }
  for (const Autoregression& layer : autoregressions_) x = reversed(regressed(layer, x));
  for (const Stretch& layer : stretches_) x = stretched(layer, x, 1);
  const Expr scaled = location_ + exp(log_scales_) * x.values;
  return {triangle_ ? scaled + below_diagonal(*triangle_, x.values) : scaled,
          x.log_slopes + log_scales_};
}

Mapped Layers::inverse(const Expr& x) const {
  Mapped y{(x - location_) * exp(-log_scales_), log_scales_};
  if (triangle_) {
    std::vector<int> lower = triangle_->slots();
    const Expr diagonal = exp(log_scales_);
    for (Index i = 0; i < size_; ++i) lower[i * (size_ + 1)] = diagonal.slots()[i];
    y.values = apply_to_matrices(Op::kSolveLower, {Expr(*x.graph(), lower), x - location_},
                                 {size_, size_, 1});
  }
  for (Index k = count(stretches_) - 1; k >= 0; --k) y = stretched(stretches_[k], y, -1);
  for (Index k = count(autoregressions_) - 1; k >= 0; --k) {
    y = unregressed(autoregressions_[k], reversed(y));
  }
  if (!skew_) return y;
  const Expr noise = sinh((asinh(y.values) - skew_->skew) * exp(-skew_->log_tail));
  return {noise, y.log_slopes + skew_log_slopes(skew_->log_tail, noise, y.values)};
}

}  // namespace elbo
