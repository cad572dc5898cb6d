// The kernel of pass.h, with rows in lanes.
#pragma once

#include <algorithm>
#include <vector>

#include "mixture/pass.h"
#include "numeric/lane_algebra.h"
#include "numeric/lane_math.h"

namespace elbo::ELBO_TARGET {

// Turns log weights into shares times the rows' weights, and returns Σ weight × log normaliser.
inline double share_out(double* shares, const double* weights, Index components, Index width) {
  Lanes total = 0.0;
  for (Index i = 0; i < width; i += kLanes) {
    Lanes top = Lanes::load(shares + i);
    for (Index k = 1; k < components; ++k) top = max(top, Lanes::load(shares + k * width + i));
    Lanes mass = 0.0;
    for (Index k = 0; k < components; ++k) {
      const Lanes share = exp(max(Lanes::load(shares + k * width + i) - top, -200.0));
      share.store(shares + k * width + i);
      mass += share;
    }
    const Lanes weight = Lanes::load(weights + i);
    total += weight * (top + log(mass));
    const Lanes scale = weight / mass;
    for (Index k = 0; k < components; ++k)
      (scale * Lanes::load(shares + k * width + i)).store(shares + k * width + i);
  }
  return sum(total);
}

inline double mixture_pass(const MixturePass& pass, double* sums) {
  const Index features = pass.own + count(pass.pairs);
  const Index most = std::min<Index>(padded(pass.rows), features > 200 ? 32 : 128);
  std::vector<double> space((features + pass.components + 1) * most);
  double total = 0;
  for (Index first = 0; first < pass.rows; first += most) {
    const Index size = std::min(most, pass.rows - first);
    const Index width = padded(size);
    double* tile = space.data();
    double* shares = tile + features * width;
    double* weights = shares + pass.components * width;
    // Spare lanes hold old features, which count for nothing under a weight of zero.
    std::fill_n(shares, (pass.components + 1) * width, 0.0);
    std::copy_n(pass.weights + first, size, weights);
    for (Index f = 0; f < pass.own; ++f)
      std::copy_n(pass.columns + f * pass.stride + first, size, tile + f * width);
    double* product = tile + pass.own * width;
    for (const auto& [a, b] : pass.pairs) {
      for (Index i = 0; i < width; i += kLanes, product += kLanes) {
        (Lanes::load(tile + a * width + i) * Lanes::load(tile + b * width + i)).store(product);
      }
    }
    add_product(shares, {pass.coefficients, features, 1}, tile, pass.components, features, width);
    total += share_out(shares, weights, pass.components, width);
    for (Index k = 0; k < pass.components; ++k) {
      for (Index f = 0; f < features; ++f)
        sums[k * features + f] += dot(shares + k * width, tile + f * width, width);
    }
  }
  return total;
}

}  // namespace elbo::ELBO_TARGET
