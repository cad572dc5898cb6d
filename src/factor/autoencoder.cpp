#include "factor/autoencoder.h"

#include <cmath>

#include "graph/compile.h"
#include "graph/densities.h"
#include "importance/weights.h"
#include "numeric/random.h"

namespace elbo {
namespace {

Expr times(const Expr& matrix, const Expr& x) {
  return apply_to_matrices(Op::kProduct, {matrix, x}, {matrix.size() / x.size(), x.size(), 1});
}

Expr layer(Graph& graph, const Expr& x, Index size) {
  const Expr matrix = graph.setting(size * x.size());
  return times(matrix, x) + graph.setting(size);
}

Expr tanh(const Expr& x) { return 2.0 * apply(Op::kLogistic, {2.0 * x}) - 1.0; }

struct Encoded {
  Expr z;
  Expr log_slope;  // of z in the noise
};

// Each seen cell sends a Gaussian message along its loadings, with a learned precision and shift.
// That is the exact posterior for numbers, whichever cells are missing.
Encoded encode_linear(Graph& graph, const Expr& loadings, const Expr& log_precisions,
                      const Expr& seen, const Expr& x, const Expr& noise) {
  const Index size = x.size();
  const Index k = noise.size();
  const auto line = [&] {
    const Expr slope = graph.setting(size);
    return slope * x + graph.setting(size);
  };
  const Expr precisions = seen * exp(log_precisions + line());
  const Expr shifts = precisions * (x + line());
  const Expr transposed = loadings.transposed(size, k);
  std::vector<Expr> scaled;
  std::vector<double> identity(k * k);
  for (Index a = 0; a < k; ++a) {
    scaled.push_back(precisions * loadings.slice(a * size, size));
    identity[a * (k + 1)] = 1;
  }
  const Expr precision =
      Expr(identity) + apply_to_matrices(Op::kProduct, {transposed, join(scaled)}, {k, size, k});
  const Expr root = apply_to_matrices(Op::kCholesky, {precision}, {k, k, k});
  const Expr half =
      apply_to_matrices(Op::kSolveLower, {root, times(transposed, shifts)}, {k, k, 1}) + noise;
  // An upper triangular system is a lower one with everything in reverse.
  const auto reversed = [](const Expr& values) {
    return values.slice(values.size() - 1, values.size(), -1);
  };
  const Expr z = apply_to_matrices(Op::kSolveLower,
                                   {reversed(root.transposed(k, k)), reversed(half)}, {k, k, 1});
  return {reversed(z), -sum(log(root.slice(0, k, k + 1)))};
}

Encoded encode_by_network(Graph& graph, Index hidden, const Expr& seen, const Expr& x,
                          const Expr& noise) {
  const Expr units = tanh(layer(graph, join({x, 1.0 - seen}), hidden));
  const Expr mean = layer(graph, join({units, x}), noise.size());
  const Expr log_sd = layer(graph, units, noise.size()) - 1.0;
  return {mean + exp(log_sd) * noise, sum(log_sd)};
}

// The inputs are y, whether it was seen, its standardised form, and the noise. The outputs are log
// p / q, z and the linear predictors.
Program autoencoder_program(const FactorModel& model) {
  const Index size = model.columns();
  Graph graph;
  const Expr y = graph.input(size);
  const Expr seen = graph.input(size);
  const Expr x = graph.input(size);
  const Expr noise = graph.input(model.factors);
  const Expr loadings = graph.setting(size * model.last_inputs());
  const Expr intercepts = graph.setting(size);
  const Expr sds = model.numbers > 0
                       ? sqrt(kLeastVariance + exp(2.0 * graph.setting(model.numbers)))
                       : Expr(std::vector<double>());
  const Expr others(std::vector<double>(size - model.numbers, -1.0));
  const Encoded q =
      model.hidden > 0 ? encode_by_network(graph, model.hidden, seen, x, noise)
                       : encode_linear(graph, loadings,
                                       model.numbers > 0 ? join({-2.0 * log(sds), others}) : others,
                                       seen, x, noise);
  const Expr eta =
      times(loadings, model.hidden > 0 ? tanh(layer(graph, q.z, model.hidden)) : q.z) + intercepts;

  Expr log_weight = 0.5 * sum(noise * noise - q.z * q.z) + q.log_slope;
  const auto observe = [&](Index first, Index length, const auto& density) {
    if (length > 0)
      log_weight = log_weight + sum(seen.slice(first, length) *
                                    density(y.slice(first, length), eta.slice(first, length)));
  };
  observe(0, model.numbers, [&](const Expr& own, const Expr& mean) {
    return log_density("normal", own, {mean, sds});
  });
  observe(model.numbers, model.binaries, [](const Expr& own, const Expr& odds) {
    return log_density("bernoulli", own, {apply(Op::kLogistic, {odds})});
  });
  observe(size - model.counts, model.counts, [](const Expr& own, const Expr& log_mean) {
    return log_density("poisson", own, {exp(log_mean)});
  });
  return compile(graph, join({log_weight, q.z, eta}).slots(), false);
}

}  // namespace

Autoencoder::Autoencoder(const FactorModel& model, const GraphKernels& kernels)
    : model_(model), kernels_(kernels), machine_(autoencoder_program(model), kernels) {}

BatchMatrix Autoencoder::inputs(const FactorRows& rows, Index i) const {
  const Index size = model_.columns();
  BatchMatrix inputs = BatchMatrix::Zero(3 * size + model_.factors, kLanes);
  for (Index j = 0; j < size; ++j) {
    const double y = rows.values(j, i);
    if (std::isnan(y)) continue;
    inputs.row(j).fill(y);
    inputs.row(size + j).fill(1);
    inputs.row(2 * size + j)
        .fill(((j < size - model_.counts ? y : std::log1p(y)) - rows.centres[j]) / rows.scales[j]);
  }
  return inputs;
}

double Autoencoder::bound(const FactorRows& rows, Index i, const Vector& weights,
                          std::uint64_t seed, Index batches, Vector* gradient) const {
  RandomStream random(seed, i);
  BatchMatrix x = inputs(rows, i);
  Vector log_weights(batches * kLanes);
  for (Index b = 0; b < batches; ++b) {
    for (Index a = x.rows() - model_.factors; a < x.rows(); ++a) {
      for (Index lane = 0; lane < kLanes; lane += 2)
        x(a, lane + 1) = -(x(a, lane) = random.normal());
    }
    Machine::Run run(machine_, x, weights);
    log_weights.segment<kLanes>(b * kLanes) = run.outputs().row(0).transpose();
    if (gradient == nullptr) continue;
    run.differentiate_outputs(normalised_weights(log_weights).transpose());
    run.add_settings_gradient(*gradient);
  }
  return log_mean_exp(log_weights);
}

Vector Autoencoder::encode(const FactorRows& rows, Index i, const Vector& weights) const {
  return Machine::Run(machine_, inputs(rows, i), weights)
      .outputs()
      .col(0)
      .tail(model_.factors + model_.columns());
}

}  // namespace elbo
