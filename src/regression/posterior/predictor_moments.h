// The spread of the linear predictor of any rows, at a cost that does not involve draws.
#pragma once

#include "regression/posterior/local_model.h"

namespace elbo {

struct PredictorMoments {
  Vector mean;
  Vector variance;
  Vector global_variance;  // the part that comes from the globals
  Vector third;            // the third central moment, of the part from the local effects
};

// With the local effects' factor at `theta`, and the globals of this mean and covariance.
PredictorMoments predictor_moments(const LocalModel& model, const Design& design,
                                   const Vector& theta, const Vector& mean,
                                   const Matrix& covariance);

}  // namespace elbo
