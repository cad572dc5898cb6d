// The exact posterior of θ and the globals, with the local effects integrated out by quadrature.
//
// Its inner variables are scores z, with globals = mean(θ) + root(θ)'⁻¹ z under the Gaussian that
// the sites define. The sites stay fixed. They only shape the coordinates, in which there is no
// funnel between the scales and the globals. The scores list the coefficients first.
#pragma once

#include <vector>

#include "importance/approximation.h"
#include "regression/fit/gaussian.h"

namespace elbo {

class Collapsed {
 public:
  // `centre` is the Gaussian at the θ where the sites were fitted.
  Collapsed(const Problem& problem, GlobalGaussian centre);

  Target target() const;

  // Reorders scores from the order of the globals to this class's, and back.
  Matrix to_inner(const Matrix& scores) const;
  Matrix from_inner(const Matrix& inner) const;

  // Directions of the coefficients' scores along which some row's η is very uncertain, in columns.
  // The posterior can be half a bell there: under separation, or for a level with no events.
  Matrix weak_directions() const;

  // Chooses each group's rule for the bulk of the proposal and for its large scales.
  QuadratureEffort refine_rules(const Proposal& proposal) const;
  // See `RowSource`.
  double sparse_error(const Vector& point) const;
  // The work of one batch, in units of about a nanosecond.
  double batch_cost(const QuadratureEffort& effort) const;

  // Gives the local effects' residuals the shapes that they have under the first groups of draws.
  void fit_residuals(const Draws& draws, Index batches) const;

 private:
  GlobalGaussian gaussian(const Theta& theta) const;
  Batch log_density(const Vector& point, const BatchMatrix& inner) const;

  const Problem& problem_;
  GlobalGaussian centre_;
};

// The work of one `condition()`, in the same units.
double condition_cost(const Problem& problem);

}  // namespace elbo
