#include "numeric/quadrature.h"

#include <cmath>

#include "numeric/dense.h"
#include "numeric/quasi_random.h"

namespace elbo {
namespace {

// `points` has one column for each node.
Rule make_rule(const Matrix& points, const Vector& weights) {
  Rule rule{{points.data(), points.data() + points.size()},
            {weights.data(), weights.data() + weights.size()},
            {}};
  for (Index k = 0; k < weights.size(); ++k) {
    rule.log_volumes.push_back(std::log(weights[k]) + points.col(k).squaredNorm() / 2);
  }
  return rule;
}

Rule product_rule(const Rule& line, Index dimension, Index size) {
  Matrix points(dimension, size);
  Vector weights = Vector::Ones(size);
  for (Index k = 0; k < size; ++k) {
    for (Index d = 0, digits = k; d < dimension; ++d, digits /= line.size()) {
      points(d, k) = line.nodes[digits % line.size()];
      weights[k] *= line.weights[digits % line.size()];
    }
  }
  return make_rule(points, weights);
}

Rule quasi_random_rule(Index dimension, Index size) {
  return make_rule(standardised_points({0, dimension}, size),
                   Vector::Constant(size, 1.0 / static_cast<double>(size)));
}

}  // namespace

// The nodes are the eigenvalues of the Hermite recurrence (Golub and Welsch, 1969). Each weight is
// 1 / Σ p_j(node)² over the orthonormal polynomials, which stays accurate far out in the tails.
Rule gauss_hermite(Index nodes) {
  Vector roots(nodes - 1);
  for (Index j = 1; j < nodes; ++j) roots[j - 1] = std::sqrt(static_cast<double>(j));
  const Vector points = tridiagonal_eigenvalues(roots);
  Vector weights(nodes);
  for (Index k = 0; k < nodes; ++k) {
    double previous = 0;
    double current = 1;
    double squares = 1;
    for (Index j = 1; j < nodes; ++j) {
      const double next =
          (points[k] * current - (j > 1 ? roots[j - 2] * previous : 0)) / roots[j - 1];
      previous = current;
      current = next;
      squares += current * current;
    }
    weights[k] = 1 / squares;
  }
  return make_rule(points.transpose(), weights);
}

std::vector<Rule> rule_ladder(Index dimension) {
  constexpr Index kWidestProduct = 3;
  std::vector<Rule> ladder;
  if (dimension > kWidestProduct) {
    for (Index size = kMostNodes / 8; size <= kMostNodes; size *= 2) {
      ladder.push_back(quasi_random_rule(dimension, size));
    }
    return ladder;
  }
  for (const Index nodes : {3, 4, 5, 6, 8, 11, 15, 21, 30, 44, 64}) {
    const auto size = static_cast<Index>(std::lround(std::pow(nodes, dimension)));
    if (size <= kMostNodes) ladder.push_back(product_rule(gauss_hermite(nodes), dimension, size));
  }
  return ladder;
}

}  // namespace elbo
