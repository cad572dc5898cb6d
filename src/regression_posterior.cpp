// Bindings that read a fitted regression.
#include <type_traits>

#include "numeric/dense.h"
#include "regression/posterior/effect_draws.h"
#include "regression/posterior/predictor_moments.h"
#include "regression_bridge.h"

using namespace elbo;
using Rcpp::Named;

namespace {

LocalEffects as_local(const Rcpp::List& local) {
  LocalEffects result;
  result.decoupled = Rcpp::as<bool>(local["decoupled"]);
  for_each_array(result, [&](const char* name, auto& array) {
    array = Rcpp::as<std::decay_t<decltype(array)>>(local[name]);
  });
  return result;
}

}  // namespace

// For each draw of θ, in rows: each factor's covariance matrix and its Cholesky factor, or for a
// shared scale its square and itself, and the family's parameters.
// [[Rcpp::export(rng = false)]]
Rcpp::List core_natural_parameters(const Rcpp::List& structure, const Rcpp::NumericMatrix& theta) {
  const Structure model(structure, widest_instruction_set("avx512"));
  const Eigen::Map<const Matrix> points = matrix_view(theta);
  Hyperparameters::Natural natural = model.hyper.natural(model.hyper.start());
  std::vector<Matrix> roots;
  for (const Matrix& root : natural.roots) roots.emplace_back(points.cols(), root.size());
  std::vector<Matrix> covariances = roots;
  Matrix family(points.cols(), count(natural.family));
  for (Index s = 0; s < points.cols(); ++s) {
    if (s == 0 || points.col(s) != points.col(s - 1)) natural = model.hyper.natural(points.col(s));
    for (Index f = 0; f < count(roots); ++f) {
      const Matrix& root = natural.roots[f];
      const Matrix covariance = root.lazyProduct(root.transpose());
      roots[f].row(s) = Eigen::Map<const Vector>(root.data(), root.size());
      covariances[f].row(s) = Eigen::Map<const Vector>(covariance.data(), root.size());
    }
    family.row(s) = as_vector(natural.family);
  }
  const auto r_list = [](const std::vector<Matrix>& matrices) {
    Rcpp::List list;
    for (const Matrix& each : matrices) list.push_back(r_matrix(each));
    return list;
  };
  return Rcpp::List::create(Named("covariances") = r_list(covariances),
                            Named("roots") = r_list(roots), Named("family") = r_matrix(family));
}

// [[Rcpp::export(rng = false)]]
Rcpp::NumericMatrix core_effect_draws(const Rcpp::List& structure, const Rcpp::List& local,
                                      const Rcpp::NumericMatrix& theta,
                                      const Rcpp::NumericMatrix& globals,
                                      const std::vector<int>& wanted, int seed,
                                      const Rcpp::List& engine) {
  Rcpp::NumericMatrix draws = Rcpp::no_init(theta.ncol(), static_cast<int>(wanted.size()));
  const Structure model(structure, instruction_set(engine));
  const LocalEffects effects = as_local(local);
  Workers workers = make_workers(engine);
  Eigen::Map<Matrix> view(draws.begin(), draws.nrow(), draws.ncol());
  draw_effects({model.rows, model.hyper, effects, model.kernels, workers}, matrix_view(theta),
               matrix_view(globals), wanted, seed, view);
  return draws;
}

// [[Rcpp::export(rng = false)]]
Rcpp::List core_predictor_moments(const Rcpp::List& structure, const Rcpp::List& local,
                                  const Rcpp::List& design, const Rcpp::NumericMatrix& theta,
                                  const Rcpp::NumericMatrix& globals,
                                  const std::vector<double>& weights, const Rcpp::List& engine) {
  const Structure model(structure, instruction_set(engine));
  const LocalEffects effects = as_local(local);
  Workers workers = make_workers(engine);
  const Vector centre = matrix_view(theta).lazyProduct(as_vector(weights));
  const Matrix covariance = weighted_covariance(matrix_view(globals), as_vector(weights));
  const PredictorMoments moments = predictor_moments(
      {model.rows, model.hyper, effects, model.kernels, workers}, as_design(design), centre,
      matrix_view(globals).lazyProduct(as_vector(weights)), covariance);
  return Rcpp::List::create(Named("mean") = r_vector(moments.mean),
                            Named("variance") = r_vector(moments.variance),
                            Named("global_variance") = r_vector(moments.global_variance),
                            Named("third") = r_vector(moments.third));
}
