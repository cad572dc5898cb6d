// Bindings for numerical tools that every kind of fit shares.
#include "bridge.h"
#include "importance/weights.h"
#include "numeric/quadrature.h"
#include "numeric/quantiles.h"

using namespace elbo;

// [[Rcpp::export(rng = false)]]
Rcpp::List core_gauss_hermite(int nodes) {
  const Rule rule = gauss_hermite(nodes);
  return Rcpp::List::create(Rcpp::Named("nodes") = rule.nodes,
                            Rcpp::Named("weights") = rule.weights);
}

// [[Rcpp::export(rng = false)]]
double core_pareto_shape(const std::vector<double>& log_weights) {
  return pareto_shape(as_vector(log_weights));
}

// [[Rcpp::export(rng = false)]]
bool core_all_finite(SEXP values) {
  return (Eigen::Map<const Vector>(doubles(values), Rf_xlength(values)) * 0).sum() == 0;
}

// One row for each column of `draws`. With no `weights`, the draws count alike.
// [[Rcpp::export(rng = false)]]
Rcpp::NumericMatrix core_quantiles(const Rcpp::NumericMatrix& draws,
                                   const std::vector<double>& weights,
                                   const std::vector<double>& probabilities,
                                   const Rcpp::List& engine) {
  const Eigen::Map<const Matrix> values = matrix_view(draws);
  Matrix result(values.cols(), count(probabilities));
  make_workers(engine).for_each(values.cols(), [&](Index j) {
    result.row(j) = weights.empty() ? quantiles(values.col(j), probabilities)
                                    : weighted_quantiles(values.col(j), weights, probabilities);
  });
  return r_matrix(result);
}

// For each column of `draws`: its median, its median absolute deviation as a normal sd, and
// quantiles.
// [[Rcpp::export(rng = false)]]
Rcpp::NumericMatrix core_summaries(const Rcpp::NumericMatrix& draws,
                                   const std::vector<double>& weights,
                                   std::vector<double> probabilities, const Rcpp::List& engine) {
  const Eigen::Map<const Matrix> values = matrix_view(draws);
  Matrix result(values.cols(), 2 + count(probabilities));
  probabilities.insert(probabilities.begin(), {0.5, 0.5});
  make_workers(engine).for_each(values.cols(), [&](Index j) {
    result.row(j) = weighted_quantiles(values.col(j), weights, probabilities);
    const Vector deviations = (values.col(j).array() - result(j, 0)).abs();
    result(j, 1) = weighted_quantiles(deviations, weights, {0.5})[0] / kUpperQuartile;
  });
  return r_matrix(result);
}

// A row for each column of `log_likelihoods`, with the members of `LeftOut`.
// [[Rcpp::export(rng = false)]]
Rcpp::NumericMatrix core_leave_out(const Rcpp::NumericMatrix& log_likelihoods,
                                   const Rcpp::List& engine) {
  const Eigen::Map<const Matrix> values = matrix_view(log_likelihoods);
  Matrix result(values.cols(), 5);
  make_workers(engine).for_each(values.cols(), [&](Index j) {
    const LeftOut each = leave_out(values.col(j));
    result.row(j) << each.log_density, each.fitted_log_density, each.error, each.pareto_shape,
        each.effective_draws;
  });
  return r_matrix(result);
}
