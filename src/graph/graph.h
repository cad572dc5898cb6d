// A computation on arrays, recorded as it is written. An array is a list of slots, so indexing and
// reshaping cost nothing when the graph runs.
#pragma once

#include <optional>
#include <vector>

#include "graph/program.h"

namespace elbo {

class Graph;

// An array of constants, or of a graph's slots. An array of one element combines with any other.
class Expr {
 public:
  // Implicit, so that formulas can mix arrays and numbers.
  Expr(double value) : Expr(std::vector<double>{value}) {}
  explicit Expr(std::vector<double> values);
  Expr(Graph& graph, std::vector<int> slots) : graph_(&graph), slots_(std::move(slots)) {}

  bool is_constant() const { return graph_ == nullptr; }
  // Whether every element is this constant.
  bool is(double value) const;
  Index size() const { return is_constant() ? count(*constants_) : count(slots_); }
  Graph* graph() const { return graph_; }
  const std::vector<int>& slots() const { return slots_; }
  const Constants& constants() const { return constants_; }

  // Elements first, first + step, ...
  Expr slice(Index first, Index size, Index step = 1) const;
  Expr transposed(Index rows, Index columns) const;

 private:
  Graph* graph_ = nullptr;
  std::vector<int> slots_;
  Constants constants_;
};

// The most values and operations that a graph may hold. More throws std::length_error.
inline constexpr Index kMostSlots = 100'000'000;
inline constexpr Index kMostOperations = 3'000'000;

class Graph {
 public:
  struct Node {
    Op op;
    Dimensions dimensions;
    std::vector<Expr> operands;
    int first;        // slot
    bool continuous;  // whether it depends on a continuous input

    Index size() const { return dimensions.rows * dimensions.columns; }
  };

  struct Term {
    Expr values;
    bool observed;
  };

  Expr input(Index size);
  // Each takes the values 0, 1, ..., categories - 1. They follow all continuous inputs.
  Expr discrete_input(Index size, Index categories);
  // Like inputs, but shared by the draws of a batch.
  Expr setting(Index size);
  Expr add(Op op, std::vector<Expr> operands, Dimensions dimensions);
  // The log density is the sum of all terms. The rows of an observed one may be subsampled.
  void add_term(Expr values, bool observed = false);

  // The same array as slots, which for `as_run` are consecutive.
  Expr as_slots(const Expr& x);
  Expr as_run(const Expr& x);
  // The a for which x is op(a), if all of x was made so.
  std::optional<Expr> argument(const Expr& x, Op op);
  // Whether x is all that one node made, in order.
  bool is_whole_node(const Expr& x) const;
  bool is_continuous(const Expr& x) const;

  const std::vector<Node>& nodes() const { return nodes_; }
  Index node_of(int slot) const { return node_of_[slot]; }
  Index slots() const { return count(node_of_); }
  const std::vector<Term>& terms() const { return terms_; }
  std::vector<int> inputs() const;
  Index continuous_inputs() const { return count(continuous_); }
  const std::vector<Index>& categories() const { return categories_; }
  const std::vector<int>& settings() const { return settings_; }

 private:
  Expr given(Index size, std::vector<int>& list);

  std::vector<Node> nodes_;
  std::vector<int> node_of_;
  std::vector<Term> terms_;
  std::vector<int> continuous_;
  std::vector<int> discrete_;
  std::vector<Index> categories_;
  std::vector<int> settings_;
};

}  // namespace elbo
