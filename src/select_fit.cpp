// Bindings that fit a sparse regression.
#include "bridge.h"
#include "select/selection.h"

using namespace elbo;
using Rcpp::Named;

namespace {

Rcpp::List r_selection(Columns& columns, const Rcpp::List& method, Workers& workers) {
  const SelectSettings settings{Rcpp::as<int>(method["effects"]), Rcpp::as<double>(method["level"]),
                                Rcpp::as<int>(method["max_iter"]),
                                Rcpp::as<double>(method["tolerance"])};
  if (!(columns.diagonal.maxCoeff() > 0)) throw std::domain_error("no column varies");
  const Selection fit = select_columns(columns, settings, workers);
  Rcpp::List effects;
  for (const Effect& effect : fit.effects) {
    if (effect.prior_variance == 0) continue;
    effects.push_back(Rcpp::List::create(Named("chance") = r_vector(effect.chance),
                                         Named("mean") = r_vector(effect.mean),
                                         Named("sd") = r_vector(effect.variance.cwiseSqrt())));
  }
  Rcpp::List sets;
  for (const CredibleSet& set : fit.sets) {
    sets.push_back(Rcpp::List::create(
        Named("columns") = std::vector<int>(set.columns.begin(), set.columns.end()),
        Named("coverage") = set.coverage, Named("purity") = set.purity));
  }
  return Rcpp::List::create(
      Named("effects") = effects, Named("sets") = sets, Named("variance") = fit.residual_variance,
      Named("freedom") = columns.freedom, Named("report") = r_report(fit.report));
}

}  // namespace

// `x` is a double matrix or a dgCMatrix.
// [[Rcpp::export(rng = false)]]
Rcpp::List core_select_data(SEXP x, const std::vector<double>& y,
                            const Rcpp::NumericMatrix& covariates, bool binary,
                            const Rcpp::List& method, const Rcpp::List& engine) {
  const auto slot = [x](const char* name) { return R_do_slot(x, Rf_install(name)); };
  const ColumnData data = Rf_isS4(x) != 0
                              ? ColumnData{doubles(slot("x")), integers(slot("p")),
                                           integers(slot("i")), count(y), integers(slot("Dim"))[1]}
                              : ColumnData{doubles(x), nullptr, nullptr, count(y), Rf_ncols(x)};
  Workers workers = make_workers(engine);
  DataColumns columns(data, as_vector(y), matrix_view(covariates), binary, workers);
  Rcpp::List result = r_selection(columns, method, workers);
  const DataColumns::Covariates kept = columns.covariates();
  result["scales"] = r_vector(columns.scales());
  result["covariates"] = Rcpp::List::create(Named("centre") = r_vector(kept.centre),
                                            Named("slopes") = r_matrix(kept.slopes),
                                            Named("root") = r_matrix(kept.root));
  return result;
}

// [[Rcpp::export(rng = false)]]
Rcpp::List core_select_summaries(const std::vector<double>& z, SEXP correlations, double rows,
                                 const Rcpp::List& method, const Rcpp::List& engine) {
  Workers workers = make_workers(engine);
  SummaryColumns columns(as_vector(z), doubles(correlations), rows);
  return r_selection(columns, method, workers);
}
