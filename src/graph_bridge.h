// Conversions for graphs. In R, an expression is a numeric array, or an integer array of slots with
// the class "elbo_traced" and its model in the attribute "graph".
#pragma once

#include <cmath>

#include "blackbox/model.h"
#include "bridge.h"
#include "graph/functions.h"

namespace elbo {

inline Model& as_model(SEXP pointer) { return *Rcpp::XPtr<Model>(pointer); }

inline bool is_traced(SEXP x) { return Rf_inherits(x, "elbo_traced") != 0; }

inline SEXP model_of(SEXP traced) { return Rf_getAttrib(traced, Rf_install("graph")); }

inline Expr as_expr(SEXP x) {
  if (is_traced(x)) {
    if (Rf_xlength(x) == 0) return Expr(std::vector<double>());
    return {as_model(model_of(x)).graph,
            std::vector<int>(integers(x), integers(x) + Rf_xlength(x))};
  }
  if (Rf_isNumeric(x) == 0)
    throw std::invalid_argument("It computes with something that is not a number.");
  auto values = Rcpp::as<std::vector<double>>(x);
  if (std::any_of(values.begin(), values.end(), [](double value) { return std::isnan(value); })) {
    throw std::invalid_argument("It meets a missing value.");
  }
  return Expr(std::move(values));
}

inline Rcpp::RObject r_expr(const Expr& x, SEXP model) {
  if (x.is_constant()) return Rcpp::wrap(*x.constants());
  Rcpp::RObject slots = Rcpp::wrap(x.slots());
  slots.attr("graph") = model;
  slots.attr("class") = "elbo_traced";
  return slots;
}

}  // namespace elbo
