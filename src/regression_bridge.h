// Conversions for regressions. R keeps a model's `structure` and its `local` effects as plain
// lists.
#pragma once

#include <utility>

#include "bridge.h"
#include "regression/posterior/local_model.h"

namespace elbo {

inline std::vector<Index> as_indices(const Rcpp::IntegerVector& values) {
  return {values.begin(), values.end()};
}

inline std::vector<Rcpp::List> lists(SEXP list) {
  std::vector<Rcpp::List> elements;
  for (R_xlen_t i = 0; i < Rf_xlength(list); ++i) elements.emplace_back(VECTOR_ELT(list, i));
  return elements;
}

inline Design as_design(const Rcpp::List& design) {
  const Eigen::Map<const Matrix> basis = matrix_view(design["basis"]);
  Design result{Rcpp::as<int>(design["rows"]),
                column_views(design["columns"]),
                Rcpp::as<std::vector<double>>(design["centre"]),
                basis.data(),
                basis.cols(),
                {}};
  for (const Rcpp::List& factor : lists(design["factors"])) {
    result.factors.push_back({integers(factor["level"]), column_views(factor["columns"])});
  }
  return result;
}

inline std::vector<FactorSize> factor_sizes(const Rcpp::List& structure) {
  std::vector<FactorSize> sizes;
  for (const Rcpp::List& factor : lists(structure["factors"])) {
    sizes.push_back({Rcpp::as<int>(factor["levels"]), as_indices(factor["terms"])});
  }
  return sizes;
}

inline ScalarPrior as_scalar_prior(const Rcpp::List& prior) {
  const auto number = [&](const char* name) { return Rcpp::as<double>(prior[name]); };
  return {Rcpp::as<std::string>(prior["name"]),
          Rcpp::as<std::vector<double>>(prior["parameters"]),
          number("log_mass"),
          number("unit"),
          number("power"),
          number("shift"),
          number("lower"),
          number("upper"),
          number("start")};
}

inline Priors as_priors(const Rcpp::List& structure) {
  Priors priors;
  for (const Rcpp::List& factor : lists(structure["factors"])) {
    std::vector<TermPrior>& terms = priors.factors.emplace_back();
    const std::vector<Rcpp::List> scales = lists(factor["scales"]);
    const Rcpp::NumericVector shapes = factor["lkj_shapes"];
    Index at = 0;
    for (const Index width : as_indices(factor["terms"])) {
      terms.push_back({width, {}, shapes[count(terms)]});
      for (const Index end = std::min(at + width, count(scales)); at < end; ++at) {
        terms.back().scales.push_back(as_scalar_prior(scales[at]));
      }
    }
  }
  for (const Rcpp::List& prior : lists(structure["family"]))
    priors.family.push_back(as_scalar_prior(prior));
  for (const Rcpp::List& prior : lists(structure["other_priors"])) {
    priors.coefficients.push_back(
        {Rcpp::as<int>(prior["coefficient"]) - 1, as_scalar_prior(prior)});
  }
  priors.threshold_means = Rcpp::as<std::vector<double>>(structure["threshold_means"]);
  return priors;
}

// The parts of the core that a `structure` describes. Only a fit of its own needs a distribution.
struct Structure {
  Structure(const Rcpp::List& structure, InstructionSet set)
      : kernels(kernels_for(set)),
        layout(factor_sizes(structure),
               {as_indices(structure["chain"]), as_indices(structure["sparse"])},
               Rcpp::as<int>(structure["coefficients"])),
        rows(layout.of_rows()),
        hyper(layout,
              !structure.containsElementNamed("distribution")
                  ? ResponseTraits{}
                  : kernels.likelihood(Rcpp::as<std::string>(structure["distribution"]))->traits(),
              as_priors(structure), graph_kernels_for(set)) {}

  const Kernels& kernels;
  Layout layout;
  Layout rows;
  Hyperparameters hyper;
};

}  // namespace elbo
