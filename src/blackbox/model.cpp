#include "blackbox/model.h"

#include <cmath>

#include "graph/compile.h"
#include "graph/functions.h"
#include "numeric/random.h"

namespace elbo {
namespace {

// The location, scale and s of each effect in turn.
std::vector<int> effect_slots(const Model& model) {
  std::vector<int> slots;
  for (const Model::Effect& effect : model.effects) {
    slots.insert(slots.end(), {effect.location, effect.scale, effect.standard});
  }
  return slots;
}

}  // namespace

Model::Standard Model::add_effects(const Expr& location, const Expr& scale, Index size) {
  const Index first_input = graph.continuous_inputs();
  const Index first_setting = count(graph.settings());
  const Expr z = graph.input(size);
  const Expr precision = graph.setting(size);
  const Expr shift = graph.setting(size);
  const Expr log_r = -0.5 * log1p(scale * scale * precision);
  const Expr r = exp(log_r);
  const Expr standard = r * (z + r * scale * (shift - precision * location));
  const Expr copy = apply(Op::kCopy, {standard});
  graph.add_term(log_r);

  const auto each = [&](const Expr& x) {
    return graph.as_slots(x).slice(0, size, x.size() == 1 ? 0 : 1).slots();
  };
  const std::vector<int> locations = each(location);
  const std::vector<int> scales = each(scale);
  for (Index j = 0; j < size; ++j) {
    effects.push_back({first_input, first_input + j, first_setting + j, first_setting + size + j,
                       locations[j], scales[j], copy.slots()[j]});
  }
  return {standard, copy};
}

ModelDensity::ModelDensity(const Model& model, const GraphKernels& kernels, bool with_blankets)
    : Density({0, model.graph.categories(), {}, 0, true, &kernels}),
      effects_(model.effects),
      machine_(compile(model.graph, effect_slots(model), true), kernels),
      settings_(Vector::Zero(machine_.program().settings)) {
  facts_.continuous = machine_.program().inputs - discrete();
  facts_.cost = 300 + machine_.program().cost;
  if (with_blankets || discrete() > 0) {
    facts_.independent_sets = blankets_.emplace(model.graph).independent_sets(continuous());
  }
}

Batch ModelDensity::evaluate(const BatchMatrix& x, const Request& request) const {
  Machine::Run run(machine_, x, settings_);
  BatchMatrix elements;
  if (request.blankets != nullptr) elements.setZero(blankets_.value().elements(), kLanes);
  BatchMatrix* wanted = request.blankets != nullptr ? &elements : nullptr;
  Batch values{};
  if (request.gradient == nullptr) {
    values = run.sum_terms(request.subsample, wanted);
  } else {
    values = run.differentiate_terms(request.subsample, wanted);
    *request.gradient = run.input_gradient().topRows(continuous());
  }
  if (request.blankets != nullptr) *request.blankets = blankets_.value().sums(elements, values);
  mark_failures(values, request.gradient);
  return values;
}

// All effects are nudged at once, in mirrored pairs of random signs, and each one's slope is
// regressed on its own value. Any site is valid, so the noise in that costs only efficiency.
bool ModelDensity::retune(Vector& point) {
  constexpr Index kBatches = 4;
  const Index size = count(effects_);
  if (size == 0) return false;
  Vector cross = Vector::Zero(size);
  Vector squares = Vector::Zero(size);
  Vector slopes = Vector::Zero(size);
  Vector changes = Vector::Zero(size);
  RandomStream random(0, 0);
  for (Index b = 0; b < kBatches; ++b) {
    BatchMatrix x = point.replicate(1, kLanes);
    for (const Model::Effect& effect : effects_) {
      const std::uint64_t signs = random.bits();
      for (Index pair = 0; pair < kLanes / 2; ++pair) {
        const double nudge = (signs >> pair & 1U) != 0 ? 1e-3 : -1e-3;
        x(effect.input, 2 * pair) += nudge;
        x(effect.input, 2 * pair + 1) -= nudge;
      }
    }
    Machine::Run run(machine_, x, settings_);
    run.differentiate_terms({}, nullptr);
    const BatchMatrix values = run.outputs();
    const BatchMatrix adjoints = run.output_gradient();
    for (Index j = 0; j < size; ++j) {
      using Row = Eigen::Array<double, 1, kLanes>;
      const Row scale = values.row(3 * j + 1);
      const Row u = values.row(3 * j).array() + scale * values.row(3 * j + 2).array();
      const Row slope = adjoints.row(3 * j + 2).array() / scale;
      cross[j] += ((u - u.mean()) * slope).sum();
      squares[j] += (u - u.mean()).square().sum();
      changes[j] += (slope - slope.mean()).square().sum();
      slopes[j] += slope.mean() / kBatches;
    }
  }

  const Vector at = Machine::Run(machine_, point.replicate(1, kLanes), settings_).outputs().col(0);
  // Effects whose slopes depend mostly on each other, as the steps of a random walk do, have no
  // sites of their own. They stay non-centred.
  const Eigen::ArrayXd explained = cross.array().square() / (squares.array() * changes.array());
  std::map<Index, double> margins;
  for (Index j = 0; j < size; ++j)
    margins[effects_[j].first] += std::isfinite(explained[j]) ? explained[j] - 0.25 : 0;
  double change = 0;
  for (Index j = 0; j < size; ++j) {
    const Model::Effect& effect = effects_[j];
    const double location = at[3 * j];
    const double scale = at[3 * j + 1];
    const double standard = at[3 * j + 2];
    const bool alone = margins[effect.first] >= 0;
    const double precision = alone ? std::max(-cross[j] / squares[j], 0.0) : 0;
    const double shift = alone ? slopes[j] + precision * (location + scale * standard) : 0;
    const double r = 1 / std::sqrt(1 + precision * scale * scale);
    const double z = standard / r - r * scale * (shift - precision * location);
    if (!std::isfinite(z)) continue;
    const double ratio = r * r * (1 + settings_[effect.precision] * scale * scale);
    change += std::abs(std::log(ratio)) + std::abs(z - point[effect.input]);
    settings_[effect.precision] = precision;
    settings_[effect.shift] = shift;
    point[effect.input] = z;
  }
  return change > 0.1 * static_cast<double>(size);
}

}  // namespace elbo
