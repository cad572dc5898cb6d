#include "regression/model/hyperparameters.h"

#include <cmath>
#include <utility>

#include "graph/compile.h"
#include "numeric/dense.h"

namespace elbo {
namespace {

// Its outputs are the two log priors, each term's root, and the family's parameters.
Program theta_program(const Priors& priors) {
  Graph graph;
  const TracedTheta theta =
      trace_theta(graph.input(priors.covariance_size() + priors.family_size()), priors);
  std::vector<Expr> outputs{graph.as_slots(theta.log_covariance_prior), theta.log_family_prior};
  outputs.insert(outputs.end(), theta.roots.begin(), theta.roots.end());
  outputs.push_back(theta.family);
  return compile(graph, join(outputs).slots(), false);
}

Program ratio_program(const Priors& priors, Index coefficients) {
  Graph graph;
  const Expr ratio = graph.as_slots(trace_coefficient_ratio(graph.input(coefficients), priors));
  return compile(graph, ratio.slots(), false);
}

}  // namespace

Hyperparameters::Hyperparameters(const Layout& layout, ResponseTraits traits, Priors priors,
                                 const GraphKernels& kernels)
    : layout_(layout),
      traits_(traits),
      priors_(std::move(priors)),
      theta_machine_(theta_program(priors_), kernels),
      ratio_machine_(ratio_program(priors_, layout.coefficients), kernels) {}

Vector Hyperparameters::scale_indicator() const {
  Vector indicator = Vector::Zero(size());
  Index at = 0;
  for (const std::vector<TermPrior>& terms : priors_.factors) {
    for (const TermPrior& term : terms) {
      indicator.segment(at, count(term.scales)).setOnes();
      at += term.size();
    }
  }
  return indicator;
}

Vector Hyperparameters::start() const {
  Vector theta = Vector::Zero(size());
  Index at = 0;
  for (const std::vector<TermPrior>& terms : priors_.factors) {
    for (const TermPrior& term : terms) {
      for (Index j = 0; j < count(term.scales); ++j) theta[at + j] = term.scales[j].start;
      at += term.size();
    }
  }
  const std::vector<double>& means = priors_.threshold_means;
  for (Index j = 0; j < family_size(); ++j) {
    theta[at + j] = means.empty() ? priors_.family[j].start : std::log(means[j + 1] - means[j]);
  }
  return theta;
}

Hyperparameters::Natural Hyperparameters::natural(const Vector& theta) const {
  const Vector outputs =
      Machine::Run(theta_machine_, theta.replicate<1, kLanes>(), {}).outputs().col(0);
  Natural result{{}, {}, outputs[0], outputs[1]};
  const double* next = outputs.data() + 2;
  for (Index f = 0; f < count(priors_.factors); ++f) {
    const bool shared = priors_.factors[f][0].is_shared();
    const Index width = shared ? 1 : layout_.sizes[f].width();
    Matrix& root = result.roots.emplace_back(Matrix::Zero(width, width));
    Index at = 0;
    for (const TermPrior& term : priors_.factors[f]) {
      const Index own = shared ? 1 : term.width;
      root.block(at, at, own, own) = Eigen::Map<const Matrix>(next, own, own);
      next += own * own;
      at += own;
    }
  }
  result.family.assign(next, outputs.data() + outputs.size());
  return result;
}

Theta Hyperparameters::at(const Vector& theta) const {
  Natural parts = natural(theta);
  Theta result;
  result.log_covariance_prior = parts.log_covariance_prior;
  result.log_family_prior = parts.log_family_prior;
  result.family = std::move(parts.family);
  if (traits_.proportional) result.site_scale = 1 / (result.family[0] * result.family[0]);
  for (Index f = 0; f < count(parts.roots); ++f) {
    const Matrix& root = parts.roots[f];
    const Index width = layout_.sizes[f].width();
    const Matrix precision = root.size() == 1 ? Matrix::Identity(width, width) / (root(0) * root(0))
                                              : inverse_from_cholesky(root);
    result.precision.emplace_back(precision.data(), precision.data() + precision.size());
    result.log_root_precision -=
        static_cast<double>(layout_.sizes[f].levels * width) * root.diagonal().array().log().mean();
  }
  gather_chain(result);
  return result;
}

Batch Hyperparameters::coefficient_log_ratio(const BatchMatrix& coefficients) const {
  const BatchMatrix ratios = Machine::Run(ratio_machine_, coefficients, {}).outputs();
  Batch values;
  std::copy_n(ratios.data(), kLanes, values.begin());
  return values;
}

void Hyperparameters::gather_chain(Theta& theta) const {
  const Index width = layout_.chain_width;
  theta.chain_precision.assign(width * width, 0.0);
  Eigen::Map<Matrix> whole(theta.chain_precision.data(), width, width);
  for (const Layout::Placement& link : layout_.chain) {
    whole.block(link.first, link.first, link.width, link.width) =
        Eigen::Map<const Matrix>(theta.precision[link.factor].data(), link.width, link.width);
  }
}

Vector Hyperparameters::coefficient_precision() const {
  Vector precision = Vector::Constant(layout_.coefficients, 1 / (kPriorScale * kPriorScale));
  if (!priors_.threshold_means.empty())
    precision[0] *= static_cast<double>(priors_.threshold_means.size());
  return precision;
}

double Hyperparameters::expected_log_density(const Theta& theta,
                                             const std::vector<Matrix>& second_moments) {
  double total = theta.log_root_precision;
  for (Index f = 0; f < count(second_moments); ++f) {
    const Eigen::Map<const Vector> moments(second_moments[f].data(), second_moments[f].size());
    total -= as_vector(theta.precision[f]).dot(moments) / 2;
  }
  return total;
}

}  // namespace elbo
