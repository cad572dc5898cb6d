// The precision S of the sparse effects at one θ, once the local effects are integrated out. Only
// each level's own block is ever formed. With U their Cholesky factor, M = U'⁻¹ S U⁻¹ is near the
// identity, so conjugate gradients take few steps on it.
#pragma once

#include <utility>

#include "numeric/band.h"
#include "numeric/krylov.h"
#include "regression/rows/row_source.h"

namespace elbo {

class SparseSystem {
 public:
  // The levels' blocks of the sites: as they are for unit dispersion, and after the elimination.
  SparseSystem(const RowStore& store, const Layout& layout, Theta theta, const Band& sums,
               const Band& eliminated);

  const Theta& theta() const { return theta_; }
  const Band& prior() const { return prior_; }
  const Band& root() const { return root_; }
  // The levels' blocks of the precision before the elimination.
  const Band& own() const { return own_; }

  BatchMatrix times(const BatchMatrix& effects) const;

  // Improves `solution` of S x = b until each column's error e has e'Se within its tolerance.
  // Returns b - S x.
  BatchMatrix solve(const BatchMatrix& b, BatchMatrix& solution,
                    const LaneValues& tolerances) const;

  // -½ log det M: how far the integral over the effects exceeds its bound with independent levels.
  double evidence_gap() const;

  // S⁻¹ as K K' plus independent levels. K has a column for each of the factors' columns: all its
  // levels can move together, if the local effects move the other way.
  struct Spread {
    Matrix shifts;   // K
    Band precision;  // for each level, the inverse of its block of S⁻¹ - K K'
  };
  Spread spread(Index most_batches) const;

  // Random signs, which are the same in every run.
  BatchMatrix signs(Index batch) const;

 private:
  std::pair<Matrix, Matrix> whitened_shifts() const;
  BatchMatrix whitened_times(const BatchMatrix& scores) const;
  ConjugateGradients solve_whitened(BatchMatrix b, const LaneValues& tolerances) const;

  const RowStore& store_;
  const Layout& layout_;
  Theta theta_;
  Band prior_;
  Band own_;
  Band root_;
  double stiffness_;
};

}  // namespace elbo
