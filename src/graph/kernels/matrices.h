// The steps that work on whole arrays, forwards and backwards. Their operands are runs of slots.
#pragma once

#include <algorithm>
#include <vector>

#include "graph/program.h"
#include "numeric/dense.h"
#include "numeric/lane_math.h"

namespace elbo::ELBO_TARGET {

// A matrix of lanes, stored by column.
struct Grid {
  double* data;
  Index rows;

  ELBO_INLINE Lanes operator()(Index i, Index j) const { return Lanes::load(at(i, j)); }
  ELBO_INLINE void set(Index i, Index j, const Lanes& value) const { value.store(at(i, j)); }
  ELBO_INLINE void add(Index i, Index j, const Lanes& value) const {
    set(i, j, (*this)(i, j) + value);
  }
  ELBO_INLINE double* at(Index i, Index j) const { return data + (i + j * rows) * kLanes; }
};

// y = step(a, b), or the adjoints of those.
struct Grids {
  Grid a;
  Grid b;
  Grid y;

  Grids(const Step& step, double* slots)
      : a{slots + step.operands.front().first * kLanes, step.dimensions.rows},
        b{slots + step.operands.back().first * kLanes, step.dimensions.inner},
        y{slots + step.result.first * kLanes, step.dimensions.rows} {}
};

inline void product(const Dimensions& size, bool lower, const Grids& v) {
  std::fill_n(v.y.data, size.rows * size.columns * kLanes, 0.0);
  for (Index j = 0; j < size.columns; ++j) {
    for (Index k = 0; k < size.inner; ++k) {
      const Lanes right = v.b(k, j);
      for (Index i = lower ? k + 1 : 0; i < size.rows; ++i) v.y.add(i, j, v.a(i, k) * right);
    }
  }
}

inline void product_back(const Dimensions& size, bool lower, const Grids& v, const Grids& d) {
  for (Index j = 0; j < size.columns; ++j) {
    for (Index k = 0; k < size.inner; ++k) {
      const Lanes right = v.b(k, j);
      Lanes total = 0.0;
      for (Index i = lower ? k + 1 : 0; i < size.rows; ++i) {
        d.a.add(i, k, d.y(i, j) * right);
        total += d.y(i, j) * v.a(i, k);
      }
      d.b.add(k, j, total);
    }
  }
}

inline void cholesky_factor(Index size, const Grids& v) {
  for (Index j = 0; j < size; ++j) {
    for (Index i = 0; i < size; ++i) v.y.set(i, j, i < j ? 0.0 : v.a(i, j));
    for (Index k = 0; k < j; ++k) {
      const Lanes share = v.y(j, k);
      for (Index i = j; i < size; ++i) v.y.add(i, j, -share * v.y(i, k));
    }
    const Lanes inverse = select(0.0 < v.y(j, j), 1.0 / sqrt(v.y(j, j)), kNaN);
    for (Index i = j; i < size; ++i) v.y.set(i, j, inverse * v.y(i, j));
  }
}

// Undoes the columns from last to first, and uses up the result's adjoints.
inline void cholesky_back(Index size, const Grids& v, const Grids& d) {
  for (Index j = size - 1; j >= 0; --j) {
    const Lanes inverse = 1.0 / v.y(j, j);
    for (Index i = j + 1; i < size; ++i) {
      d.y.set(i, j, inverse * d.y(i, j));
      d.y.add(j, j, -d.y(i, j) * v.y(i, j));
    }
    d.y.set(j, j, 0.5 * inverse * d.y(j, j));
    for (Index i = j; i < size; ++i) d.a.add(i, j, d.y(i, j));
    for (Index k = 0; k < j; ++k) {
      Lanes total = 0.0;
      for (Index i = j; i < size; ++i) {
        total += d.y(i, j) * v.y(i, k);
        d.y.add(i, k, -d.y(i, j) * v.y(j, k));
      }
      d.y.add(j, k, -total);
    }
  }
}

inline void substitute(const Dimensions& size, const Grids& v) {
  std::copy_n(v.b.data, size.rows * size.columns * kLanes, v.y.data);
  for (Index k = 0; k < size.rows; ++k) {
    const Lanes inverse = 1.0 / v.a(k, k);
    for (Index j = 0; j < size.columns; ++j) {
      const Lanes value = inverse * v.y(k, j);
      v.y.set(k, j, value);
      for (Index i = k + 1; i < size.rows; ++i) v.y.add(i, j, -value * v.a(i, k));
    }
  }
}

// Replaces the result's adjoints by L'⁻¹ times them.
inline void substitute_back(const Dimensions& size, const Grids& v, const Grids& d) {
  for (Index k = size.rows - 1; k >= 0; --k) {
    const Lanes inverse = 1.0 / v.a(k, k);
    for (Index j = 0; j < size.columns; ++j) {
      Lanes total = d.y(k, j);
      for (Index i = k + 1; i < size.rows; ++i) total -= v.a(i, k) * d.y(i, j);
      d.y.set(k, j, inverse * total);
    }
  }
}

// For Y = A⁻¹ B and G = A'⁻¹ Ȳ, which is in Ȳ's place: B̄ += G and Ā -= G Y'.
inline void solution_back(const Dimensions& size, bool lower, const Grids& v, const Grids& d) {
  for (Index j = 0; j < size.columns; ++j) {
    for (Index k = 0; k < size.rows; ++k) {
      d.b.add(k, j, d.y(k, j));
      for (Index i = lower ? k : 0; i < size.rows; ++i) d.a.add(i, k, -d.y(i, j) * v.y(k, j));
    }
  }
}

inline void matrix_forward(const Step& step, Memory memory) {
  const Dimensions& size = step.dimensions;
  const Grids v(step, memory.values);
  if (step.op == Op::kCumulativeSum) {
    Lanes total = 0.0;
    for (Index i = 0; i < size.rows; ++i) v.y.set(i, 0, total += v.a(i, 0));
  } else if (step.op == Op::kCholesky) {
    cholesky_factor(size.rows, v);
  } else if (step.op == Op::kSolveLower) {
    substitute(size, v);
  } else if (step.op == Op::kSolve) {
    solve_each_lane(v.a.data, false, v.b.data, v.y.data, size.rows, size.columns);
  } else {
    product(size, step.op == Op::kLowerProduct, v);
  }
}

inline void matrix_backward(const Step& step, Memory memory) {
  const Dimensions& size = step.dimensions;
  const Grids v(step, memory.values);
  const Grids d(step, memory.adjoints);
  if (step.op == Op::kCumulativeSum) {
    Lanes total = 0.0;
    for (Index i = size.rows - 1; i >= 0; --i) d.a.add(i, 0, total += d.y(i, 0));
  } else if (step.op == Op::kCholesky) {
    cholesky_back(size.rows, v, d);
  } else if (step.op == Op::kSolveLower) {
    substitute_back(size, v, d);
    solution_back(size, true, v, d);
  } else if (step.op == Op::kSolve) {
    solve_each_lane(v.a.data, true, d.y.data, d.y.data, size.rows, size.columns);
    solution_back(size, false, v, d);
  } else {
    product_back(size, step.op == Op::kLowerProduct, v, d);
  }
}

}  // namespace elbo::ELBO_TARGET
