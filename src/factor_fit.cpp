// Bindings that fit latent factors, and score rows under them.
#include "blackbox/density.h"
#include "bridge.h"
#include "factor/training.h"

using namespace elbo;
using Rcpp::Named;

namespace {

Autoencoder as_autoencoder(const Rcpp::List& structure, const Rcpp::List& engine) {
  const Rcpp::IntegerVector sizes = structure["sizes"];
  return {{sizes[0], sizes[1], sizes[2], sizes[3], sizes[4]},
          graph_kernels_for(instruction_set(engine))};
}

Vector field(const Rcpp::List& list, const char* name) {
  return as_vector(Rcpp::as<std::vector<double>>(list[name]));
}

FactorRows as_rows(SEXP values, const Rcpp::List& structure) {
  return {matrix_view(values), field(structure, "centres"), field(structure, "scales")};
}

}  // namespace

// `values` has a column for each row of the data.
// [[Rcpp::export(rng = false)]]
Rcpp::List core_fit_factors(const Rcpp::NumericMatrix& values, const Rcpp::List& structure,
                            const Rcpp::List& method, const Rcpp::List& engine) {
  const Autoencoder autoencoder = as_autoencoder(structure, engine);
  const FactorRows rows = as_rows(values, structure);
  const Training training{field(structure, "intercepts"), Rcpp::as<int>(method["batch_size"]),
                          Rcpp::as<int>(method["max_iter"]), Rcpp::as<double>(method["tolerance"]),
                          Rcpp::as<std::uint32_t>(method["seed"])};
  Workers workers = make_workers(engine);
  const Trained trained = train(autoencoder, rows, training, workers);
  Rcpp::List information;
  if (autoencoder.model().hidden == 0) {
    for (const Matrix& block : column_information(autoencoder, rows, trained.weights, workers))
      information.push_back(r_matrix(block));
  }
  return Rcpp::List::create(
      Named("weights") = r_vector(trained.weights), Named("information") = information,
      Named("report") = r_report(trained.report), Named("simd") = name_of(instruction_set(engine)));
}

// For each row, its log density from `batches` × 8 draws, or with none the first `outputs` that
// encoding gives.
// [[Rcpp::export(rng = false)]]
Rcpp::NumericMatrix core_score_rows(const Rcpp::NumericMatrix& values, const Rcpp::List& structure,
                                    const std::vector<double>& weights, int batches, int outputs,
                                    const Rcpp::List& engine) {
  const Autoencoder autoencoder = as_autoencoder(structure, engine);
  const FactorRows rows = as_rows(values, structure);
  const Vector own = as_vector(weights);
  if (own.size() != autoencoder.weights()) Rcpp::stop("wrong number of weights");
  Workers workers = make_workers(engine);
  if (batches > 0)
    return r_matrix(row_bounds(autoencoder, rows, values.ncol(), own, batches, workers));
  Matrix result(values.ncol(), outputs);
  for_batches(workers, result.rows(), autoencoder.cost(), [&](Index i, Index) {
    result.row(i) = autoencoder.encode(rows, i, own).head(outputs);
  });
  return r_matrix(result);
}
