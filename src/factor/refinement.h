// The bound is slackest where loadings are large, so its optimum shrinks them however many rows
// there are. This takes a linear model from there to the top of the likelihood times the prior.
#pragma once

#include "factor/autoencoder.h"

namespace elbo {

// Changes the decoder's `weights`, and returns whether they settled within `most_passes` over the
// rows.
bool refine(const Autoencoder& autoencoder, const FactorRows& rows, Index most_passes,
            double tolerance, Vector& weights, Workers& workers);

}  // namespace elbo
