// Conversions between R's objects and the core's. The R side has checked types and lengths.
#pragma once

#include <Rcpp/Lightest>
#include <algorithm>
#include <string>
#include <vector>

#include "importance/report.h"
#include "numeric/eigen.h"
#include "numeric/instruction_set.h"
#include "numeric/workers.h"

namespace elbo {

// Views, which stay valid while R holds the object. A wrong type is an error, never a copy.
inline const double* doubles(SEXP values) {
  if (TYPEOF(values) != REALSXP) Rcpp::stop("expected a double vector");
  return REAL(values);
}

inline const int* integers(SEXP values) {
  if (TYPEOF(values) != INTSXP) Rcpp::stop("expected an integer vector");
  return INTEGER(values);
}

inline Eigen::Map<const Matrix> matrix_view(SEXP values) {
  return {doubles(values), Rf_nrows(values), Rf_ncols(values)};
}

// The columns of a list of vectors and matrices.
inline std::vector<const double*> column_views(const Rcpp::List& blocks) {
  std::vector<const double*> columns;
  for (SEXP block : blocks) {
    const Eigen::Map<const Matrix> matrix = matrix_view(block);
    for (Index j = 0; j < matrix.cols(); ++j) columns.push_back(matrix.data() + j * matrix.rows());
  }
  return columns;
}

inline Rcpp::NumericMatrix r_matrix(const Matrix& matrix) {
  return {static_cast<int>(matrix.rows()), static_cast<int>(matrix.cols()), matrix.data()};
}

inline Rcpp::NumericVector r_vector(const Vector& vector) {
  return {vector.data(), vector.data() + vector.size()};
}

inline Rcpp::List r_report(const Report& report) {
  using Rcpp::Named;
  return Rcpp::List::create(
      Named("elbo") = report.elbo, Named("log_evidence") = report.log_evidence,
      Named("trace") = report.trace, Named("converged") = report.converged,
      Named("correction") = report.correction, Named("doubt") = report.doubt,
      Named("effective_draws") = report.effective_draws, Named("pareto_k") = report.pareto_shape,
      Named("theta_points") = report.theta_points, Named("modes") = static_cast<int>(report.modes));
}

// `engine` is made by `engine_settings()` in R.
inline InstructionSet instruction_set(const Rcpp::List& engine) {
  return widest_instruction_set(Rcpp::as<std::string>(engine["simd"]));
}

inline Workers make_workers(const Rcpp::List& engine) {
  const Rcpp::Function progress = engine["progress"];
  return {Rcpp::as<int>(engine["threads"]), [progress](const std::string& stage) {
            Rcpp::checkUserInterrupt();
            progress(stage);
          }};
}

}  // namespace elbo
