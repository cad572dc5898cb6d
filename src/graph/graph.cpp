#include "graph/graph.h"

#include <algorithm>
#include <numeric>
#include <stdexcept>
#include <utility>

namespace elbo {
namespace {

// The elements of `x` at place(0), ..., place(size - 1).
template <class Place>
Expr picked(const Expr& x, Index size, Place place) {
  const auto pick = [&](const auto& from) {
    std::decay_t<decltype(from)> some(size);
    for (Index i = 0; i < size; ++i) some[i] = from[place(i)];
    return some;
  };
  return x.is_constant() ? Expr(pick(*x.constants())) : Expr(*x.graph(), pick(x.slots()));
}

bool are_consecutive(const std::vector<int>& slots) {
  return std::adjacent_find(slots.begin(), slots.end(), [](int a, int b) { return b != a + 1; }) ==
         slots.end();
}

}  // namespace

Expr::Expr(std::vector<double> values)
    : constants_(std::make_shared<const std::vector<double>>(std::move(values))) {}

bool Expr::is(double value) const {
  return is_constant() && std::all_of(constants_->begin(), constants_->end(),
                                      [value](double each) { return each == value; });
}

Expr Expr::slice(Index first, Index size, Index step) const {
  return picked(*this, size, [=](Index i) { return first + i * step; });
}

Expr Expr::transposed(Index rows, Index columns) const {
  return picked(*this, size(), [=](Index i) { return i / columns + i % columns * rows; });
}

Expr Graph::given(Index size, std::vector<int>& list) {
  Expr result = add(Op::kGiven, {}, {size});
  list.insert(list.end(), result.slots().begin(), result.slots().end());
  return result;
}

Expr Graph::input(Index size) {
  Expr result = given(size, continuous_);
  if (size > 0) nodes_.back().continuous = true;
  return result;
}

Expr Graph::discrete_input(Index size, Index categories) {
  categories_.insert(categories_.end(), size, categories);
  return given(size, discrete_);
}

Expr Graph::setting(Index size) { return given(size, settings_); }

std::vector<int> Graph::inputs() const {
  std::vector<int> all = continuous_;
  all.insert(all.end(), discrete_.begin(), discrete_.end());
  return all;
}

Expr Graph::add(Op op, std::vector<Expr> operands, Dimensions dimensions) {
  const Index size = dimensions.rows * dimensions.columns;
  if (size == 0) return Expr(std::vector<double>());
  if (slots() + size > kMostSlots || count(nodes_) >= kMostOperations) {
    throw std::length_error("the graph is too large");
  }
  std::vector<int> result(size);
  std::iota(result.begin(), result.end(), static_cast<int>(slots()));
  const bool continuous = std::any_of(operands.begin(), operands.end(),
                                      [this](const Expr& x) { return is_continuous(x); });
  node_of_.insert(node_of_.end(), size, static_cast<int>(nodes_.size()));
  nodes_.push_back({op, dimensions, std::move(operands), result[0], continuous});
  return {*this, std::move(result)};
}

void Graph::add_term(Expr values, bool observed) {
  if (values.size() > 0) terms_.push_back({std::move(values), observed});
}

Expr Graph::as_slots(const Expr& x) { return x.is_constant() ? as_run(x) : x; }

Expr Graph::as_run(const Expr& x) {
  const std::vector<int>& own = x.slots();
  const bool run = !own.empty() && are_consecutive(own) && node_of(own[0]) == node_of(own.back());
  return run ? x : add(Op::kCopy, {x}, {x.size()});
}

std::optional<Expr> Graph::argument(const Expr& x, Op op) {
  std::vector<int> arguments;
  for (const int slot : x.slots()) {
    const Node& node = nodes_[node_of(slot)];
    if (node.op != op) return std::nullopt;
    arguments.push_back(node.operands[0].slots()[slot - node.first]);
  }
  return Expr(*this, std::move(arguments));
}

bool Graph::is_whole_node(const Expr& x) const {
  if (x.slots().empty()) return false;
  const Node& node = nodes_[node_of(x.slots()[0])];
  return x.slots()[0] == node.first && x.size() == node.size() && are_consecutive(x.slots());
}

bool Graph::is_continuous(const Expr& x) const {
  return std::any_of(x.slots().begin(), x.slots().end(),
                     [this](int slot) { return nodes_[node_of(slot)].continuous; });
}

}  // namespace elbo
