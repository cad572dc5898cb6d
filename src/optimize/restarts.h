// Local optima are the danger in latent structure, so a fit counts only if two starts reach it.
#pragma once

#include <algorithm>
#include <cmath>
#include <utility>

#include "numeric/batch.h"

namespace elbo {

// Calls run(0), run(1), ..., at least `least` times, until the best `report.elbo` has been reached
// twice to within `tolerance`. If `most` starts do not do that, the best is returned with a doubt.
// An earlier start wins a tie.
template <class Run>
auto best_of_starts(Run run, Index least, Index most, double tolerance) {
  auto best = run(0);
  double second = -kInfinity;
  for (Index start = 1; start < most && (start < least || second < best.report.elbo - tolerance);
       ++start) {
    auto next = run(start);
    if (next.report.elbo > best.report.elbo + tolerance / 10) std::swap(best, next);
    second = std::max(second, next.report.elbo);
  }
  if (!(second >= best.report.elbo - tolerance)) best.report.doubt = "starts";
  return best;
}

}  // namespace elbo
