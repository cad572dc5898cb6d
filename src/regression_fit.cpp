// Bindings that fit a regression.
#include "graph_bridge.h"
#include "regression/fit/mean_field.h"
#include "regression/fit/structured.h"
#include "regression/posterior/effect_moments.h"
#include "regression/rows/column_factor.h"
#include "regression/rows/memory_rows.h"
#include "regression_bridge.h"

using namespace elbo;
using Rcpp::Named;

namespace {

Settings as_settings(const Rcpp::List& method) {
  return {Rcpp::as<std::string>(method["approx"]) == "meanfield",
          Rcpp::as<std::string>(method["divergence"]) == "kl" ? Divergence::kReverse
                                                              : Divergence::kForward,
          Rcpp::as<bool>(method["correct"]), Rcpp::as<int>(method["max_iter"]),
          Rcpp::as<double>(method["tolerance"])};
}

Rcpp::List r_local(const LocalEffects& local) {
  Rcpp::List result = Rcpp::List::create(Named("decoupled") = local.decoupled);
  for_each_array(local, [&](const char* name, const auto& array) { result[name] = array; });
  return result;
}

Rcpp::List r_moments(const std::vector<FactorMoments>& moments) {
  Rcpp::List result;
  for (const FactorMoments& factor : moments) {
    result.push_back(Rcpp::List::create(Named("mean") = r_matrix(factor.mean),
                                        Named("covariance") = r_matrix(factor.covariance)));
  }
  return result;
}

}  // namespace

// [[Rcpp::export(rng = false)]]
Rcpp::NumericMatrix core_column_factor(const Rcpp::List& columns, const std::vector<double>& centre,
                                       const Rcpp::NumericVector& weights,
                                       const Rcpp::List& engine) {
  Workers workers = make_workers(engine);
  return r_matrix(column_factor(column_views(columns), centre, weights.begin(), weights.size(),
                                kernels_for(instruction_set(engine)), workers));
}

// [[Rcpp::export(rng = false)]]
std::vector<int> core_choose_chain(const Rcpp::List& design, const Rcpp::List& structure) {
  const std::vector<Index> chain = choose_chain(as_design(design), factor_sizes(structure));
  return {chain.begin(), chain.end()};
}

// [[Rcpp::export(rng = false)]]
Rcpp::List core_fit_regression(const Rcpp::List& design, const Rcpp::List& response,
                               const Rcpp::List& structure, const Rcpp::List& method,
                               const Rcpp::List& engine) {
  const Settings settings = as_settings(method);
  const Structure model(structure, instruction_set(engine));
  Workers workers = make_workers(engine);
  workers.announce("reading the rows");
  const Response rows{Rcpp::as<std::string>(structure["distribution"]), doubles(response["y"]),
                      doubles(response["weight"]), doubles(response["offset"]),
                      doubles(response["start"])};
  const auto source = rows_in_memory(as_design(design), rows, model.layout,
                                     Rcpp::as<int>(engine["chunk_rows"]), model.kernels, workers);
  const Problem problem{model.layout, model.hyper, *source, model.kernels, workers};
  const Posterior posterior =
      settings.mean_field ? fit_mean_field(problem, settings) : fit_structured(problem, settings);
  workers.announce("summarising the group effects");
  const auto moments = effect_moments(
      {model.layout, model.hyper, posterior.local, model.kernels, workers}, posterior.sample);
  return Rcpp::List::create(Named("theta") = r_matrix(posterior.sample.theta),
                            Named("globals") = r_matrix(posterior.sample.globals),
                            Named("weights") = r_vector(posterior.sample.weights),
                            Named("local") = r_local(posterior.local),
                            Named("effects") = r_moments(moments),
                            Named("report") = r_report(posterior.report),
                            Named("simd") = name_of(instruction_set(engine)));
}

// Adds θ and its prior to a graph. Returns it with each term's root and the family's parameters.
// [[Rcpp::export(rng = false)]]
Rcpp::List core_trace_theta(SEXP model, const Rcpp::List& structure) {
  Graph& graph = as_model(model).graph;
  const Priors priors = as_priors(structure);
  const Expr theta = graph.input(priors.covariance_size() + priors.family_size());
  const TracedTheta traced = trace_theta(theta, priors);
  graph.add_term(traced.log_covariance_prior + traced.log_family_prior);
  Rcpp::List roots;
  for (const Expr& root : traced.roots) roots.push_back(r_expr(root, model));
  return Rcpp::List::create(Named("theta") = r_expr(theta, model), Named("roots") = roots,
                            Named("family") = r_expr(traced.family, model));
}
