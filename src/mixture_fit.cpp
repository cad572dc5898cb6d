// Bindings that fit a mixture.
#include "bridge.h"
#include "mixture/mixture.h"
#include "numeric/dense.h"

using namespace elbo;
using Rcpp::Named;

// `covariances` count full, diagonal and shared from zero.
// [[Rcpp::export(rng = false)]]
Rcpp::List core_fit_mixture(const Rcpp::NumericMatrix& numbers, const Rcpp::NumericMatrix& others,
                            const std::vector<double>& weights, const Rcpp::List& description,
                            const Rcpp::List& method, const Rcpp::List& engine) {
  const auto levels = Rcpp::as<std::vector<int>>(description["levels"]);
  const MixtureModel model{numbers.ncol(),
                           as_vector(Rcpp::as<std::vector<double>>(description["count_means"])),
                           {levels.begin(), levels.end()},
                           matrix_view(description["spread"]),
                           Rcpp::as<bool>(description["process"])};
  MixtureSettings settings{Rcpp::as<int>(method["k"]),
                           {},
                           Rcpp::as<int>(method["batch_size"]),
                           Rcpp::as<int>(method["max_iter"]),
                           Rcpp::as<double>(method["tolerance"]),
                           Rcpp::as<std::uint32_t>(method["seed"])};
  for (const int kind : Rcpp::IntegerVector(method["covariances"]))
    settings.covariances.push_back(static_cast<Covariance>(kind));
  const MixtureRows rows(matrix_view(numbers), matrix_view(others), as_vector(weights));
  Workers workers = make_workers(engine);
  const Mixture fit =
      fit_mixture(model, rows, settings, mixture_kernel_for(instruction_set(engine)), workers);
  Rcpp::List normals;
  for (const NormalWishart& normal : fit.components.normals()) {
    normals.push_back(Rcpp::List::create(
        Named("mean") = r_vector(normal.mean), Named("strength") = normal.strength,
        Named("scatter") = r_matrix(normal.scatter), Named("freedom") = normal.freedom));
  }
  return Rcpp::List::create(Named("normals") = normals,
                            Named("sums") = r_matrix(fit.components.sums().leftCols(model.own())),
                            Named("covariance") = static_cast<int>(fit.components.covariance()),
                            Named("report") = r_report(fit.report),
                            Named("simd") = name_of(instruction_set(engine)));
}

// Takes draws of Wishart precisions, in layers, and of standard normal vectors, in columns. Returns
// each draw's sds and then its normal vector under that precision, in rows.
// [[Rcpp::export(rng = false)]]
Rcpp::NumericMatrix core_invert_precisions(SEXP precisions, const Rcpp::NumericMatrix& scores) {
  const Index size = scores.nrow();
  Matrix result(scores.ncol(), 2 * size);
  for (Index s = 0; s < result.rows(); ++s) {
    const Eigen::Map<const Matrix> precision(doubles(precisions) + s * size * size, size, size);
    const Matrix root = solve_lower_transposed(cholesky(precision), Matrix::Identity(size, size));
    result.row(s) << root.rowwise().norm().transpose(),
        (root * matrix_view(scores).col(s)).transpose();
  }
  return r_matrix(result);
}
