#include "graph/functions.h"

#include <algorithm>
#include <cmath>
#include <stdexcept>

namespace elbo {
namespace {

Graph* graph_of(const std::vector<Expr>& operands) {
  for (const Expr& operand : operands) {
    if (!operand.is_constant()) return operand.graph();
  }
  return nullptr;
}

// The operand that the result equals, if the other is neutral or it is a zero that absorbs.
const Expr* simplified(Op op, const std::vector<Expr>& x) {
  const bool sum = op == Op::kAdd || op == Op::kSubtract;
  const bool product = op == Op::kMultiply || op == Op::kDivide;
  if (!sum && !product) return nullptr;
  const double neutral = sum ? 0 : 1;
  if (x[1].is(neutral) || (product && x[0].is(0))) return x.data();
  if (op != Op::kAdd && op != Op::kMultiply) return nullptr;
  return x[0].is(neutral) || (product && x[1].is(0)) ? &x[1] : nullptr;
}

}  // namespace

Expr apply(Op op, const std::vector<Expr>& operands) {
  Index size = 1;
  for (const Expr& operand : operands) {
    if (size == 1) size = operand.size();
    if (operand.size() != 1 && operand.size() != size) {
      throw std::invalid_argument("operands differ in length");
    }
  }
  Graph* graph = graph_of(operands);
  if (graph == nullptr) {
    std::vector<Constants> constants;
    constants.reserve(operands.size());
    for (const Expr& operand : operands) constants.push_back(operand.constants());
    return Expr(graph_kernels_for(widest_instruction_set("avx512")).fold(op, constants, size));
  }
  const Expr* same = simplified(op, operands);
  if (same != nullptr) return same->size() == size ? *same : same->slice(0, size, 0);
  if (op == Op::kMultiply && operands[0].slots() == operands[1].slots()) {
    return graph->add(Op::kSquare, {operands[0]}, {size});
  }
  return graph->add(op, operands, {size});
}

std::optional<Expr> argument(const Expr& x, Op op) {
  return x.is_constant() ? std::nullopt : x.graph()->argument(x, op);
}

Expr exp(const Expr& x) {
  const std::optional<Expr> inner = argument(x, Op::kLog);
  return inner ? *inner : apply(Op::kExp, {x});
}

Expr log(const Expr& x) {
  if (const std::optional<Expr> inner = argument(x, Op::kExp)) return *inner;
  if (const std::optional<Expr> inner = argument(x, Op::kLogistic)) return -softplus(-*inner);
  if (const std::optional<Expr> inner = argument(x, Op::kNormalCdf))
    return normal_tails(*inner).lower;
  return apply(Op::kLog, {x});
}

// A whole exponent takes a negative base, as it does in R.
Expr pow(const Expr& base, const Expr& exponent) {
  if (!exponent.is_constant()) return apply(Op::kPower, {base, exponent});
  if (exponent.size() == 1 && exponent.is(2)) return base * base;
  if (exponent.size() == 1 && exponent.is(0.5)) return sqrt(base);
  std::vector<double> signs = *exponent.constants();
  for (double& sign : signs) sign = std::pow(-1.0, sign);
  if (std::all_of(signs.begin(), signs.end(), [](double sign) { return std::isnan(sign); })) {
    return apply(Op::kPower, {base, exponent});
  }
  return select(base < 0.0, Expr(signs), 1.0) * apply(Op::kPower, {abs(base), exponent});
}

Tails<Expr> logistic_tails(const Expr& x) {
  const Expr shared = softplus(x);
  return {x - shared, -shared};
}

Tails<Expr> normal_tails(const Expr& x) {
  return {apply(Op::kLogNormalCdf, {x}), apply(Op::kLogNormalCdf, {-x})};
}

Tails<Expr> log_tails(const Expr& probability) {
  if (const std::optional<Expr> x = argument(probability, Op::kLogistic)) return logistic_tails(*x);
  if (const std::optional<Expr> x = argument(probability, Op::kNormalCdf)) return normal_tails(*x);
  return {log(probability), log1p(-probability)};
}

// Folds the matrix in half until one column is left.
Expr reduce_rows(Op op, const Expr& x, Index rows) {
  const Index columns = x.size() / rows;
  if (columns == 1) return x;
  const Index half = columns / 2 * rows;
  const Expr result = reduce_rows(op, apply(op, {x.slice(0, half), x.slice(half, half)}), rows);
  return columns % 2 == 0 ? result : apply(op, {result, x.slice(2 * half, rows)});
}

Expr apply_to_matrices(Op op, const std::vector<Expr>& operands, Dimensions dimensions) {
  Graph& graph = *graph_of(operands);
  const auto [rows, inner, columns] = dimensions;
  if (op == Op::kProduct && operands[0].is_constant()) {
    return graph.add(Op::kLinear, {operands[0], graph.as_run(operands[1])}, dimensions);
  }
  if (op == Op::kProduct && operands[1].is_constant()) {
    return apply_to_matrices(
               op, {operands[1].transposed(inner, columns), operands[0].transposed(rows, inner)},
               {columns, inner, rows})
        .transposed(columns, rows);
  }
  std::vector<Expr> runs;
  runs.reserve(operands.size());
  for (const Expr& operand : operands) runs.push_back(graph.as_run(operand));
  return graph.add(op, runs, dimensions);
}

void add_terms(Graph& graph, const Expr& values, bool observed) {
  const auto rows = static_cast<double>(values.size());
  if (rows > 1 && graph.is_whole_node(values)) {
    const Graph::Node node = graph.nodes()[graph.node_of(values.slots()[0])];
    if (node.op == Op::kAdd && (node.operands[1].size() == 1 || node.operands[1].is_constant())) {
      const Expr& shared = node.operands[1];
      graph.add_term(shared.size() == 1 ? rows * shared : sum(shared));
      return add_terms(graph,
                       node.operands[0].size() == 1 ? rows * node.operands[0] : node.operands[0],
                       observed);
    }
  }
  graph.add_term(values, observed);
}

Expr join(const std::vector<Expr>& parts) {
  Graph& graph = *graph_of(parts);
  std::vector<int> slots;
  for (const Expr& part : parts) {
    const Expr own = graph.as_slots(part);
    slots.insert(slots.end(), own.slots().begin(), own.slots().end());
  }
  return {graph, std::move(slots)};
}

}  // namespace elbo
