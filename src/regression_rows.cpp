// Bindings that read a regression's rows, and that serve them to a fit in another process.
#include "regression_rows.h"

#include "regression/rows/chunk_rows.h"
#include "regression/rows/column_factor.h"
#include "regression/rows/remote_rows.h"

using namespace elbo;

namespace {

Rcpp::RawVector r_bytes(const std::string& bytes) { return {bytes.begin(), bytes.end()}; }
std::string as_bytes(const Rcpp::RawVector& bytes) { return {bytes.begin(), bytes.end()}; }

// What a cluster's worker keeps between requests.
struct Shard {
  Shard(const Rcpp::List& rows, const Rcpp::List& structure, const Rcpp::List& engine)
      : model(structure, instruction_set(engine)),
        workers(make_workers(engine)),
        store(as_row_store(rows, structure, model, engine, workers)) {}

  Structure model;
  Workers workers;
  std::unique_ptr<RowStore> store;
};

}  // namespace

std::unique_ptr<RowStore> elbo::as_row_store(const Rcpp::List& rows, const Rcpp::List& structure,
                                             const Structure& model, const Rcpp::List& engine,
                                             Workers& workers) {
  if (rows.containsElementNamed("exchange")) {
    const Rcpp::Function exchange = rows["exchange"];
    return remote_rows([exchange, &workers](const std::string& request) {
      workers.check_in();
      const Rcpp::List replies = exchange(r_bytes(request));
      std::vector<std::string> answers;
      for (SEXP reply : replies) answers.push_back(as_bytes(reply));
      return answers;
    });
  }
  const Rcpp::Function part_at = rows["part"];
  const auto give = [&](Index index, const RowParts::Take& take) {
    const Rcpp::List part = part_at(static_cast<int>(index + 1));
    const Rcpp::List response = part["response"];
    take(as_design(part["design"]), {doubles(response["y"]), doubles(response["weight"]),
                                     doubles(response["offset"]), doubles(response["start"])});
  };
  return rows_in_chunks(
      {Rcpp::as<int>(rows["parts"]), give, Rcpp::as<std::string>(structure["distribution"]),
       Rcpp::as<int>(engine["chunk_rows"]), Rcpp::as<std::string>(rows["folder"])},
      model.rows, model.kernels, workers);
}

// [[Rcpp::export(rng = false)]]
Rcpp::NumericMatrix core_column_factor(const Rcpp::List& columns, const std::vector<double>& centre,
                                       const Rcpp::NumericVector& weights,
                                       const Rcpp::List& engine) {
  Workers workers = make_workers(engine);
  return r_matrix(column_factor(column_views(columns), centre, weights.begin(), weights.size(),
                                kernels_for(instruction_set(engine)), workers));
}

// `levels` holds each factor's level for some rows that show how the factors nest.
// [[Rcpp::export(rng = false)]]
std::vector<int> core_choose_chain(const Rcpp::List& levels, const Rcpp::List& structure,
                                   const std::vector<bool>& whole) {
  std::vector<const int*> views;
  for (SEXP level : levels) views.push_back(integers(level));
  const Index rows = views.empty() ? 0 : Rf_xlength(levels[0]);
  const std::vector<Index> chain = choose_chain(views, rows, factor_sizes(structure), whole);
  return {chain.begin(), chain.end()};
}

// [[Rcpp::export(rng = false)]]
SEXP core_open_shard(const Rcpp::List& rows, const Rcpp::List& structure,
                     const Rcpp::List& engine) {
  return Rcpp::XPtr<Shard>(new Shard(rows, structure, engine));
}

// [[Rcpp::export(rng = false)]]
Rcpp::RawVector core_answer(SEXP shard, const Rcpp::RawVector& request) {
  return r_bytes(answer(*Rcpp::XPtr<Shard>(shard)->store, as_bytes(request)));
}

// [[Rcpp::export(rng = false)]]
void core_close_shard(SEXP shard) { Rcpp::XPtr<Shard>(shard).release(); }
