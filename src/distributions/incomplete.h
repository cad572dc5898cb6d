// The regularised incomplete gamma and beta functions, from which most distribution functions
// follow. Arguments out of range give the limit that a distribution function needs.
#pragma once

namespace elbo {

double gamma_below(double shape, double x);
double gamma_above(double shape, double x);
double beta_below(double a, double b, double x);

// Their derivatives in x.
double gamma_below_slope(double shape, double x);
double beta_below_slope(double a, double b, double x);

}  // namespace elbo
