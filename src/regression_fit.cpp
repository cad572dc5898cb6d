// Bindings that fit a regression.
#include "graph_bridge.h"
#include "regression/fit/mean_field.h"
#include "regression/fit/structured.h"
#include "regression/posterior/effect_moments.h"
#include "regression/rows/sparse_rows.h"
#include "regression_bridge.h"
#include "regression_rows.h"

using namespace elbo;
using Rcpp::Named;

namespace {

Settings as_settings(const Rcpp::List& method, const Hyperparameters& hyper) {
  const bool warm = method.containsElementNamed("start");
  return {Rcpp::as<std::string>(method["approx"]) == "meanfield",
          Rcpp::as<std::string>(method["divergence"]) == "kl" ? Divergence::kReverse
                                                              : Divergence::kForward,
          Rcpp::as<bool>(method["correct"]),
          Rcpp::as<int>(method["max_iter"]),
          Rcpp::as<double>(method["tolerance"]),
          warm ? Vector(matrix_view(method["start"])) : hyper.start(),
          warm ? Matrix(matrix_view(method["curvature"])) : Matrix()};
}

Rcpp::List r_local(LocalEffects local) {
  Rcpp::List result = Rcpp::List::create(Named("decoupled") = local.decoupled);
  for_each_array(local,
                 [&](const char* name, auto& array) { result[name] = std::exchange(array, {}); });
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
Rcpp::List core_fit_regression(const Rcpp::List& rows, const Rcpp::List& structure,
                               const Rcpp::List& method, const Rcpp::List& engine) {
  const Structure model(structure, instruction_set(engine));
  const Settings settings = as_settings(method, model.hyper);
  Workers workers = make_workers(engine);
  workers.announce("reading the rows");
  Posterior posterior = [&] {
    const auto store = as_row_store(rows, structure, model, engine, workers);
    const auto reduced = model.rows.banded ? without_sparse_effects(*store, model.layout) : nullptr;
    const Problem problem{model.layout, model.hyper, reduced ? *reduced : *store, model.kernels,
                          workers};
    return settings.mean_field ? fit_mean_field(problem, settings)
                               : fit_structured(problem, settings);
  }();
  workers.announce("summarising the group effects");
  const auto moments = effect_moments(
      {model.rows, model.hyper, posterior.local, model.kernels, workers}, posterior.sample);
  return Rcpp::List::create(Named("theta") = r_matrix(posterior.sample.theta),
                            Named("globals") = r_matrix(posterior.sample.globals),
                            Named("weights") = r_vector(posterior.sample.weights),
                            Named("local") = r_local(std::move(posterior.local)),
                            Named("sweeps") = static_cast<int>(posterior.sweeps),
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
