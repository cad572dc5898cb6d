#include "blackbox/family.h"

#include <cmath>

#include "blackbox/frame.h"
#include "blackbox/gibbs.h"
#include "graph/compile.h"
#include "importance/weights.h"

namespace elbo {
namespace {

Program sampling_program(Shape shape, Index size, const Matrix& directions, bool turning) {
  Graph graph;
  if (size == 0) return compile(graph, graph.as_slots(0.0).slots(), false);
  const Expr noise = graph.input(size);
  const Mapped x = Layers(graph, shape, size, directions, turning).forward(noise);
  return compile(graph, join({x.values, sum(x.log_slopes)}).slots(), false);
}

Program scoring_program(Shape shape, Index size, const Matrix& directions, bool turning) {
  if (size == 0) return {};
  Graph graph;
  const Expr x = graph.input(size);
  const Mapped noise = Layers(graph, shape, size, directions, turning).inverse(x);
  const Expr parts = -0.5 * noise.values * noise.values - kLogRootTwoPi - noise.log_slopes;
  return compile(graph, parts.slots(), false);
}

}  // namespace

Family::Family(const Density& density, Shape shape, const Matrix& directions, bool turning)
    : shape_(shape),
      size_(density.continuous()),
      sampler_(sampling_program(shape, size_, directions, turning), *density.facts().kernels),
      scorer_(scoring_program(shape, size_, directions, turning), *density.facts().kernels),
      first_logit_{sampler_.program().settings} {
  for (const Index categories : density.facts().categories) {
    first_logit_.push_back(first_logit_.back() + categories);
  }
}

Vector Family::log_probabilities(const Vector& phi, Index variable) const {
  const Index size = first_logit_[variable + 1] - first_logit_[variable];
  const auto own = phi.segment(first_logit_[variable], size);
  return own.array() - log_sum_exp(own);
}

Batch Family::draw(const Vector& phi, BatchMatrix& noise) const {
  const BatchMatrix outputs = Machine::Run(sampler_, noise.topRows(size_), phi).outputs();
  const auto normal = standard_log_density(noise.topRows(size_));
  Batch log_q;
  for (Index lane = 0; lane < kLanes; ++lane) log_q[lane] = normal[lane] - outputs(size_, lane);
  noise.topRows(size_) = outputs.topRows(size_);
  for (Index j = 0; j < discrete(); ++j) {
    const Vector logs = log_probabilities(phi, j);
    for (Index lane = 0; lane < kLanes; ++lane) {
      double& value = noise(size_ + j, lane);
      const Index k = pick_category(logs, std::erfc(-value / std::sqrt(2.0)) / 2);
      value = static_cast<double>(k);
      log_q[lane] += logs[k];
    }
  }
  return log_q;
}

BatchMatrix Family::log_parts(const Vector& phi, const BatchMatrix& x) const {
  BatchMatrix parts(x.rows(), kLanes);
  parts.topRows(size_) = Machine::Run(scorer_, x.topRows(size_), phi).outputs();
  for (Index j = 0; j < discrete(); ++j) {
    const Vector logs = log_probabilities(phi, j);
    parts.row(size_ + j) =
        x.row(size_ + j).unaryExpr([&](double k) { return logs[static_cast<Index>(k)]; });
  }
  return parts;
}

BatchMatrix Family::log_slope(const Vector& phi, const BatchMatrix& x) const {
  Machine::Run run(scorer_, x.topRows(size_), phi);
  run.differentiate_outputs(BatchMatrix::Ones(size_, kLanes));
  return run.input_gradient();
}

void Family::add_path_gradient(const Vector& phi, const BatchMatrix& noise,
                               const BatchMatrix& weights, Vector& total) const {
  Machine::Run run(sampler_, noise.topRows(size_), phi);
  run.differentiate_outputs(weights);
  run.add_settings_gradient(total.head(first_logit_[0]));
}

void Family::add_continuous_score(const Vector& phi, const BatchMatrix& x,
                                  const BatchMatrix& weights, Vector& total) const {
  Machine::Run run(scorer_, x.topRows(size_), phi);
  run.differentiate_outputs(weights.topRows(size_));
  run.add_settings_gradient(total.head(first_logit_[0]));
}

void Family::add_discrete_score(const Vector& phi, const BatchMatrix& x, const BatchMatrix& weights,
                                Vector& total) const {
  for (Index j = 0; j < discrete(); ++j) {
    const Vector shares = log_probabilities(phi, j).array().exp();
    auto own = total.segment(first_logit_[j], shares.size());
    own -= weights.row(size_ + j).sum() * shares;
    for (Index lane = 0; lane < kLanes; ++lane) {
      own[static_cast<Index>(x(size_ + j, lane))] += weights(size_ + j, lane);
    }
  }
}

Matrix Family::triangle(const Vector& phi) const {
  Matrix lower = Eigen::Map<const Matrix>(phi.data() + 2 * size_, size_, size_)
                     .triangularView<Eigen::StrictlyLower>();
  lower.diagonal() = phi.segment(size_, size_).array().exp();
  return lower;
}

Vector Family::probabilities(const Vector& phi) const {
  Vector all(logits());
  for (Index j = 0; j < discrete(); ++j) {
    const Vector own = log_probabilities(phi, j).array().exp();
    all.segment(first_logit_[j] - first_logit_[0], own.size()) = own;
  }
  return all;
}

void Family::favour(const Matrix& states, Vector& phi) const {
  for (Index j = 0; j < discrete(); ++j) {
    const Index size = first_logit_[j + 1] - first_logit_[j];
    Vector counts = Vector::Constant(size, 1 / static_cast<double>(size));
    for (Index i = 0; i < states.cols(); ++i) ++counts[static_cast<Index>(states(j, i))];
    phi.segment(first_logit_[j], size) = counts.array().log();
  }
}

// For N(m, L L'), it is L L' ∇m for the mean, and L Φ(L' ∇L) for the root, where Φ takes the lower
// triangle and halves its diagonal.
Vector Family::natural_gradient(const Vector& phi, const Vector& gradient) const {
  Vector result = gradient;
  const Vector scales = phi.segment(size_, size_).array().exp();
  if (shape_ == Shape::kMeanField || shape_ == Shape::kLowRank) {
    result.head(size_).array() *= scales.array().square();
    result.segment(size_, size_) /= 2;
  } else {
    const Matrix lower = triangle(phi);
    Eigen::Map<Matrix> below(result.data() + 2 * size_, size_, size_);
    below.diagonal() = gradient.segment(size_, size_).cwiseQuotient(scales);
    Matrix change = Matrix(lower.transpose() * below).triangularView<Eigen::Lower>();
    change.diagonal() /= 2;
    change = lower * change;
    result.head(size_) = lower * Vector(lower.transpose() * gradient.head(size_));
    result.segment(size_, size_) = change.diagonal().cwiseQuotient(scales);
    below = change.triangularView<Eigen::StrictlyLower>();
  }
  result.tail(logits()).array() /= probabilities(phi).array().max(1e-4);
  return result;
}

}  // namespace elbo
