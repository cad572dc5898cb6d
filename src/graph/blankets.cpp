#include "graph/blankets.h"

#include <algorithm>
#include <iterator>

namespace elbo {
namespace {

// Longer lists of inputs would take quadratic time, and their blankets would save little noise.
constexpr Index kLongestList = 16;

using List = std::vector<int>;

// Follows the inputs through the graph, as a rising list for each slot.
class Tracer {
 public:
  Tracer(const Graph& graph, std::vector<bool>& everywhere)
      : lists_(graph.slots()), everywhere_(everywhere) {
    const std::vector<int> inputs = graph.inputs();
    for (Index i = 0; i < count(inputs); ++i) lists_[inputs[i]] = {static_cast<int>(i)};
    for (const Graph::Node& node : graph.nodes()) {
      if (is_elementwise(node.op)) {
        trace_elements(node);
      } else if (node.op != Op::kGiven) {
        List all;
        for (const Expr& x : node.operands) {
          for (const int slot : x.slots()) merge(all, lists_[slot]);
        }
        std::fill_n(lists_.begin() + node.first, node.size(), all);
      }
    }
  }

  const List& inputs_of(int slot) const { return lists_[slot]; }

 private:
  void trace_elements(const Graph::Node& node) {
    for (const Expr& x : node.operands) {
      for (Index i = 0; !x.is_constant() && i < node.size(); ++i) {
        merge(lists_[node.first + i], lists_[x.slots()[x.size() == 1 ? 0 : i]]);
      }
    }
  }

  // The first inputs give way first, so the discrete ones, which come last, keep their blankets.
  void merge(List& list, const List& other) {
    List both;
    std::set_union(list.begin(), list.end(), other.begin(), other.end(), std::back_inserter(both));
    const auto settled = [&](int input) { return static_cast<bool>(everywhere_[input]); };
    both.erase(std::remove_if(both.begin(), both.end(), settled), both.end());
    const Index excess = std::max<Index>(0, count(both) - kLongestList);
    for (Index i = 0; i < excess; ++i) everywhere_[both[i]] = true;
    list.assign(both.begin() + excess, both.end());
  }

  std::vector<List> lists_;
  std::vector<bool>& everywhere_;
};

}  // namespace

Blankets::Blankets(const Graph& graph)
    : everywhere_(graph.inputs().size()), rows_(everywhere_.size()) {
  const Tracer tracer(graph, everywhere_);
  for (const Graph::Term& term : graph.terms()) {
    for (Index i = 0; i < count(term.values.slots()); ++i) {
      for (const int input : tracer.inputs_of(term.values.slots()[i])) {
        if (!everywhere_[input]) rows_[input].push_back(elements_ + i);
      }
    }
    elements_ += term.values.size();
  }
}

BatchMatrix Blankets::sums(const BatchMatrix& elements, const Batch& total) const {
  BatchMatrix result = BatchMatrix::Zero(count(rows_), kLanes);
  for (Index input = 0; input < result.rows(); ++input) {
    if (everywhere_[input]) result.row(input) = as_array(total).transpose();
    for (const Index row : rows_[input]) result.row(input) += elements.row(row);
  }
  return result;
}

std::vector<std::vector<Index>> Blankets::independent_sets(Index first) const {
  std::vector<std::vector<Index>> sets;
  std::vector<std::vector<Index>> alone;
  std::vector<std::vector<bool>> taken;  // the rows of each set
  for (Index input = first; input < count(rows_); ++input) {
    if (everywhere_[input]) {
      alone.push_back({input});
      continue;
    }
    const std::vector<Index>& rows = rows_[input];
    const auto is_free = [&](const std::vector<bool>& used) {
      return std::none_of(rows.begin(), rows.end(), [&](Index row) { return used[row]; });
    };
    const Index set = std::find_if(taken.begin(), taken.end(), is_free) - taken.begin();
    if (set == count(sets)) {
      sets.emplace_back();
      taken.emplace_back(elements_);
    }
    sets[set].push_back(input);
    for (const Index row : rows) taken[set][row] = true;
  }
  sets.insert(sets.end(), alone.begin(), alone.end());
  return sets;
}

}  // namespace elbo
