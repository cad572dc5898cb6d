// Lets another package hand a compiled log density to elbo::vi_density(). Add `LinkingTo: elbo`,
// and return elbo_make_density() to R. It works from C and C++.
#ifndef ELBO_DENSITY_H
#define ELBO_DENSITY_H

#include <Rinternals.h>

#define ELBO_DENSITY_TAG "elbo_density_1"

typedef struct {
  // Returns the log density at x, up to a constant, or minus infinity. If `gradient` is not null,
  // it writes the gradient there.
  double (*log_density)(const double* x, double* gradient, void* data);
  void* data;
  int size;          // the length of x
  int has_gradient;  // if zero, `gradient` is always null
  int thread_safe;   // if not zero, threads call it at once, so it must not use R
} elbo_density;

// The pointer keeps `owner` alive, which may be R_NilValue or whatever object holds `data`.
static inline SEXP elbo_make_density(elbo_density density, SEXP owner) {
  SEXP storage = PROTECT(Rf_allocVector(RAWSXP, sizeof(elbo_density)));
  *(elbo_density*)RAW(storage) = density;
  SEXP kept = PROTECT(Rf_cons(storage, owner));
  SEXP pointer = R_MakeExternalPtr(RAW(storage), Rf_install(ELBO_DENSITY_TAG), kept);
  UNPROTECT(2);
  return pointer;
}

#endif
