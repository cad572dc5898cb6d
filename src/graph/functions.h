// Arithmetic on expressions. Constants are worked out at once, and unstable compositions such as
// log(plogis(x)) are rewritten.
#pragma once

#include <string>
#include <vector>

#include "distributions/links.h"
#include "graph/graph.h"

namespace elbo {

using portable::Tails;

Expr apply(Op op, const std::vector<Expr>& operands);

inline Expr operator+(const Expr& a, const Expr& b) { return apply(Op::kAdd, {a, b}); }
inline Expr operator-(const Expr& a, const Expr& b) { return apply(Op::kSubtract, {a, b}); }
inline Expr operator*(const Expr& a, const Expr& b) { return apply(Op::kMultiply, {a, b}); }
inline Expr operator/(const Expr& a, const Expr& b) { return apply(Op::kDivide, {a, b}); }
inline Expr operator-(const Expr& a) { return 0.0 - a; }

struct Less {
  Expr difference;
};
inline Less operator<(const Expr& a, const Expr& b) { return {a - b}; }
inline Expr select(const Less& test, const Expr& yes, const Expr& no) {
  return apply(Op::kSelect, {test.difference, yes, no});
}
inline Expr abs(const Expr& x) { return select(x < 0.0, -x, x); }

// The a for which x is op(a), if all of x was made so.
std::optional<Expr> argument(const Expr& x, Op op);

Expr exp(const Expr& x);
Expr log(const Expr& x);
Expr pow(const Expr& base, const Expr& exponent);
inline Expr log1p(const Expr& x) { return apply(Op::kLog1p, {x}); }
inline Expr log1m_exp(const Expr& x) { return apply(Op::kLog1mExp, {x}); }
inline Expr softplus(const Expr& x) { return apply(Op::kSoftplus, {x}); }
inline Expr sqrt(const Expr& x) { return apply(Op::kSqrt, {x}); }
inline Expr lgamma(const Expr& x) { return apply(Op::kLgamma, {x}); }

// log F(x) and log(1 - F(x)) for two distributions, and log p and log(1 - p) for a probability.
Tails<Expr> logistic_tails(const Expr& x);
Tails<Expr> normal_tails(const Expr& x);
Tails<Expr> log_tails(const Expr& probability);

// Combines each row of a matrix by an associative operation, such as kAdd or kLogAddExp.
Expr reduce_rows(Op op, const Expr& x, Index rows);
inline Expr sum(const Expr& x) { return reduce_rows(Op::kAdd, x, 1); }

// One of the operations on matrices. At least one operand is not constant.
Expr apply_to_matrices(Op op, const std::vector<Expr>& operands, Dimensions dimensions);

// Adds the sum of `values` to the log density. What all rows share is taken out, and computed once.
void add_terms(Graph& graph, const Expr& values, bool observed);

// The elements of each in turn. At least one is not constant.
Expr join(const std::vector<Expr>& parts);

}  // namespace elbo
