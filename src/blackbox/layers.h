// The invertible maps that turn standard normal noise into each family of q. They are written as
// graphs, which supplies their derivatives. With all settings zero, each is the identity.
#pragma once

#include <vector>

#include "graph/functions.h"
#include "numeric/eigen.h"

namespace elbo {

enum class Shape { kMeanField, kLowRank, kFullRank, kFlow };

// The log slopes sum to the log determinant of the map from the noise.
struct Mapped {
  Expr values;
  Expr log_slopes;
};

class Layers {
 public:
  // The settings are the location, the log scales, any size × size matrix below the diagonal, and
  // then the other layers'. A low-rank map stretches along `directions`, and with `turning` learns
  // those too.
  Layers(Graph& graph, Shape shape, Index size, const Matrix& directions, bool turning);

  Mapped forward(const Expr& noise) const;
  // Its log slopes are still those of the forward map.
  Mapped inverse(const Expr& x) const;

 private:
  // y = x + (exp(log_stretch) - 1) u (u · x) / (u · u)
  struct Stretch {
    Expr direction;
    Expr log_stretch;
  };
  // y = sinh(exp(log_tail) asinh(x) + skew), of Jones and Pewsey (2009)
  struct Skew {
    Expr log_tail;
    Expr skew;
  };
  // y = x exp(A x) + B x + C (x² - 1), each matrix below the diagonal: funnels and curved ridges.
  struct Autoregression {
    Expr scales;
    Expr lines;
    Expr curves;
  };

  Expr below_diagonal(const Expr& matrix, const Expr& x) const;
  Mapped stretched(const Stretch& layer, const Mapped& x, double sign) const;
  Mapped regressed(const Autoregression& layer, const Mapped& x) const;
  Mapped unregressed(const Autoregression& layer, const Mapped& y) const;
  Mapped reversed(const Mapped& x) const;

  Index size_;
  Expr location_;
  Expr log_scales_;
  std::optional<Expr> triangle_;
  std::vector<Stretch> stretches_;
  std::optional<Skew> skew_;
  std::vector<Autoregression> autoregressions_;
};

}  // namespace elbo
