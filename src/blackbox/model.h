// A model written in the model language, as a density.
#pragma once

#include <map>
#include <optional>
#include <utility>

#include "blackbox/density.h"
#include "graph/blankets.h"

namespace elbo {

// A hierarchical effect u = location + scale × s is neither centred nor non-centred. With a
// Gaussian site exp(h u - p u² / 2) standing in for its likelihood, and r = 1 / sqrt(1 + p scale²),
//
//   s = r (z + r scale (h - p location)),
//
// makes the input z standard normal whatever the location and scale, exactly so if all is Gaussian.
// No data give the non-centred form and much data the centred one.
struct Model {
  struct Effect {
    Index first;  // input of those that were made with it
    Index input;
    Index precision;  // the settings p and h
    Index shift;
    int location;  // slots
    int scale;
    int standard;
  };

  struct Standard {
    Expr for_prior;
    Expr for_effect;  // a copy, whose adjoint is then the likelihood's alone
  };

  // Makes `size` inputs, returns their s, and adds the Jacobian.
  Standard add_effects(const Expr& location, const Expr& scale, Index size);

  Graph graph;
  std::vector<Effect> effects;
  // For some continuous inputs, the centre and scale of their prior.
  std::map<Index, std::pair<double, double>> priors;
};

class ModelDensity final : public Density {
 public:
  // Finding the blankets takes time, so it is done only `with_blankets` or for discrete variables.
  ModelDensity(const Model& model, const GraphKernels& kernels, bool with_blankets);

  Batch evaluate(const BatchMatrix& x, const Request& request) const override;
  // Sets each effect's site from the likelihood's slope and curvature at `point`.
  bool retune(Vector& point) override;

  const Vector& settings() const { return settings_; }

 private:
  const std::vector<Model::Effect>& effects_;
  Machine machine_;
  Vector settings_;
  std::optional<Blankets> blankets_;
};

}  // namespace elbo
