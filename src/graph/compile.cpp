#include "graph/compile.h"

#include <algorithm>
#include <stdexcept>

namespace elbo {
namespace {

// A node's owner is the block that alone uses it, or one of these.
constexpr Index kUnused = -2;
constexpr Index kShared = -1;

double cost_of(const Step& step) {
  constexpr double kElementCost[] = {
#define ELBO_COST(Name, cost) cost,
      ELBO_ELEMENTWISE(ELBO_COST)
#undef ELBO_COST
  };
  const auto size = static_cast<double>(step.dimensions.rows * step.dimensions.columns);
  if (is_elementwise(step.op)) return 15 + size * kElementCost[static_cast<int>(step.op)];
  const double each = step.op == Op::kLinear ? 0.4 : step.op == Op::kSolve ? 15 : 1;
  return 30 + size * (2 + each * static_cast<double>(step.dimensions.inner));
}

class Compiler {
 public:
  explicit Compiler(const Graph& graph)
      : graph_(graph), owner_(graph.nodes().size(), kUnused), place_(graph.nodes().size()) {}

  Program run(const std::vector<int>& outputs, bool terms) {
    for (const int slot : outputs) owner_[graph_.node_of(slot)] = kShared;
    for (Index b = 0; terms && b < count(graph_.terms()); ++b) {
      const Graph::Term& term = graph_.terms()[b];
      program_.blocks.push_back({term.values.size(), term.observed, {}, {}, 0, 0});
      claim(term.values, b);
    }
    find_owners();
    place_nodes();
    for (Index n = 0; n < count(owner_); ++n) {
      if (owner_[n] != kUnused && graph_.nodes()[n].op != Op::kGiven) emit(n);
    }
    for (Index b = 0; b < count(program_.blocks); ++b) {
      program_.blocks[b].term = operand(graph_.terms()[b].values);
    }
    for (const int slot : outputs) program_.outputs.push_back(new_slot(slot));
    program_.cost += static_cast<double>(program_.slots);
    return std::move(program_);
  }

 private:
  void claim(const Expr& x, Index block) {
    if (block >= 0 && x.size() == program_.blocks[block].rows && graph_.is_whole_node(x)) {
      Index& owner = owner_[graph_.node_of(x.slots()[0])];
      owner = owner == kUnused || owner == block ? block : kShared;
      return;
    }
    for (const int slot : x.slots()) owner_[graph_.node_of(slot)] = kShared;
  }

  // Every user of a node comes after it.
  void find_owners() {
    for (Index n = count(owner_) - 1; n >= 0; --n) {
      if (owner_[n] == kUnused) continue;
      const Graph::Node& node = graph_.nodes()[n];
      const bool linear = node.op == Op::kLinear && node.dimensions.columns == 1;
      if (!is_elementwise(node.op) && !linear) owner_[n] = kShared;
      for (const Expr& x : node.operands) claim(x, linear ? kShared : owner_[n]);
    }
  }

  void place_nodes() {
    const auto place_given = [&](const std::vector<int>& slots) {
      for (const int slot : slots) {
        const Index n = graph_.node_of(slot);
        if (slot == graph_.nodes()[n].first) place_[n] = program_.slots;
        ++program_.slots;
      }
      return count(slots);
    };
    program_.inputs = place_given(graph_.inputs());
    program_.settings = place_given(graph_.settings());
    for (Index n = 0; n < count(owner_); ++n) {
      if (owner_[n] != kShared || graph_.nodes()[n].op == Op::kGiven) continue;
      place_[n] = program_.slots;
      program_.slots += graph_.nodes()[n].size();
    }
    for (Index n = 0; n < count(owner_); ++n) {
      if (owner_[n] < 0) continue;
      Block& block = program_.blocks[owner_[n]];
      place_[n] = program_.slots + block.slots;
      block.first_slot = program_.slots;
      block.slots += std::min(block.rows, kTileRows);
      program_.tile_slots = std::max(program_.tile_slots, block.slots);
    }
    if (program_.slots + program_.tile_slots > kMostLiveSlots) {
      throw std::length_error("the program is too large");
    }
  }

  int new_slot(int slot) const {
    const Index n = graph_.node_of(slot);
    return static_cast<int>(place_[n]) + slot - graph_.nodes()[n].first;
  }

  Operand operand(const Expr& x) const {
    if (x.is_constant()) {
      return {Operand::Kind::kConstant, 0, x.size() == 1 ? 0 : 1, x.constants(), {}};
    }
    const std::vector<int>& old = x.slots();
    const int first = new_slot(old[0]);
    if (owner_[graph_.node_of(old[0])] >= 0) return {Operand::Kind::kTile, first, 1, {}, {}};
    std::vector<int> slots(old.size());
    const Index step = x.size() == 1 ? 0 : new_slot(old[1]) - first;
    bool run = true;
    for (Index i = 0; i < x.size(); ++i) {
      slots[i] = new_slot(old[i]);
      run = run && slots[i] == first + i * step;
    }
    if (run) return {Operand::Kind::kRun, first, step, {}, {}};
    return {Operand::Kind::kGather, 0, 1, {}, std::move(slots)};
  }

  void emit(Index n) {
    const Graph::Node& node = graph_.nodes()[n];
    const bool shared = owner_[n] == kShared;
    Step step{node.op,
              node.dimensions,
              {shared ? Operand::Kind::kRun : Operand::Kind::kTile, place_[n], 1, {}, {}},
              {}};
    for (const Expr& x : node.operands) step.operands.push_back(operand(x));
    program_.cost += cost_of(step);
    (shared ? program_.steps : program_.blocks[owner_[n]].steps).push_back(std::move(step));
  }

  const Graph& graph_;
  std::vector<Index> owner_;
  std::vector<Index> place_;  // each node's first slot in the program
  Program program_;
};

}  // namespace

Program compile(const Graph& graph, const std::vector<int>& outputs, bool terms) {
  return Compiler(graph).run(outputs, terms);
}

}  // namespace elbo
