// Bindings that record a model's graph, and evaluate parts of it.
#include <map>

#include "graph/compile.h"
#include "graph/densities.h"
#include "graph_bridge.h"

using namespace elbo;

namespace {

using Operands = const std::vector<Expr>&;

// Several expressions, and the model of any that is traced.
struct Arguments {
  std::vector<Expr> values;
  SEXP model = R_NilValue;

  explicit Arguments(const Rcpp::List& list) {
    for (SEXP x : list) {
      values.push_back(as_expr(x));
      if (is_traced(x)) model = model_of(x);
    }
  }
};

const std::map<std::string, Expr (*)(Operands)>& elementwise_functions() {
  static const std::map<std::string, Expr (*)(Operands)> table{
      {"+", [](Operands x) { return x[0] + x[1]; }},
      {"-", [](Operands x) { return x[0] - x[1]; }},
      {"*", [](Operands x) { return x[0] * x[1]; }},
      {"/", [](Operands x) { return x[0] / x[1]; }},
      {"^", [](Operands x) { return pow(x[0], x[1]); }},
      {"exp", [](Operands x) { return exp(x[0]); }},
      {"log", [](Operands x) { return log(x[0]); }},
      {"log1p", [](Operands x) { return log1p(x[0]); }},
      {"log1m", [](Operands x) { return log_tails(x[0]).upper; }},
      {"softplus", [](Operands x) { return softplus(x[0]); }},
      {"log_add_exp", [](Operands x) { return apply(Op::kLogAddExp, x); }},
      {"sqrt", [](Operands x) { return sqrt(x[0]); }},
      {"abs", [](Operands x) { return abs(x[0]); }},
      {"lgamma", [](Operands x) { return lgamma(x[0]); }},
      {"plogis", [](Operands x) { return apply(Op::kLogistic, x); }},
      {"pnorm", [](Operands x) { return apply(Op::kNormalCdf, x); }},
      {"if_negative", [](Operands x) { return apply(Op::kSelect, x); }},
  };
  return table;
}

bool is_table(SEXP x) { return Rf_isMatrix(x) != 0 && Rf_nrows(x) > 1 && Rf_ncols(x) > 1; }

// Arrays combine if they have one length, or one has one element. Returns the one whose shape to
// keep.
SEXP common_shape(const Rcpp::List& arguments) {
  SEXP shape = arguments[0];
  for (SEXP x : arguments) {
    if (Rf_xlength(x) == 1) continue;
    if (Rf_xlength(shape) != 1 && Rf_xlength(shape) != Rf_xlength(x)) {
      throw std::invalid_argument(tfm::format("It combines lengths %d and %d, which do not match.",
                                              Rf_xlength(shape), Rf_xlength(x)));
    }
    if (is_table(shape) && is_table(x) && Rf_nrows(shape) != Rf_nrows(x)) {
      throw std::invalid_argument(tfm::format("It combines a %d by %d matrix with a %d by %d one.",
                                              Rf_nrows(shape), Rf_ncols(shape), Rf_nrows(x),
                                              Rf_ncols(x)));
    }
    const bool named = Rf_isNull(Rf_getAttrib(x, R_NamesSymbol)) == 0 &&
                       Rf_isNull(Rf_getAttrib(shape, R_NamesSymbol)) != 0;
    if (Rf_xlength(shape) == 1 || (Rf_isArray(shape) == 0 && (Rf_isArray(x) != 0 || named)))
      shape = x;
  }
  return shape;
}

Rcpp::RObject shaped(const Expr& x, SEXP model, SEXP shape) {
  const Index size = Rf_xlength(shape);
  Rcpp::RObject result = r_expr(x.size() == size ? x : x.slice(0, size, 0), model);
  for (SEXP name : {R_DimSymbol, R_DimNamesSymbol, R_NamesSymbol}) {
    if (Rf_isNull(Rf_getAttrib(shape, name)) == 0)
      Rf_setAttrib(result, name, Rf_getAttrib(shape, name));
  }
  return result;
}

std::optional<Expr> optional_expr(SEXP x) {
  return Rf_isNull(x) != 0 ? std::nullopt : std::optional<Expr>(as_expr(x));
}

}  // namespace

// [[Rcpp::export(rng = false)]]
SEXP core_new_graph() { return Rcpp::XPtr<Model>(new Model()); }

// With `categories`, the inputs are discrete.
// [[Rcpp::export(rng = false)]]
SEXP core_inputs(SEXP model, int size, int categories = 0) {
  Graph& graph = as_model(model).graph;
  return r_expr(categories > 0 ? graph.discrete_input(size, categories) : graph.input(size), model);
}

// Notes the prior centres and scales of the latest continuous inputs.
// [[Rcpp::export(rng = false)]]
void core_note_prior(SEXP model, const std::vector<double>& centres,
                     const std::vector<double>& scales) {
  Model& own = as_model(model);
  const Index first = own.graph.continuous_inputs() - count(centres);
  for (Index j = 0; j < count(centres); ++j) {
    if (std::isfinite(centres[j] + scales.at(j))) own.priors[first + j] = {centres[j], scales[j]};
  }
}

// [[Rcpp::export(rng = false)]]
Rcpp::List core_effects(SEXP model, SEXP location, SEXP scale, int size) {
  const Model::Standard standard =
      as_model(model).add_effects(as_expr(location), as_expr(scale), size);
  return Rcpp::List::create(Rcpp::Named("for_prior") = r_expr(standard.for_prior, model),
                            Rcpp::Named("for_effect") = r_expr(standard.for_effect, model));
}

// [[Rcpp::export(rng = false)]]
void core_add_term(SEXP model, SEXP values, bool observed = false) {
  add_terms(as_model(model).graph, as_expr(values), observed);
}

// [[Rcpp::export(rng = false)]]
SEXP core_as_slots(SEXP model, SEXP x) {
  const Expr slots = as_model(model).graph.as_slots(as_expr(x));
  return shaped(slots, model, x);
}

// [[Rcpp::export(rng = false)]]
bool core_is_continuous(SEXP x) {
  return is_traced(x) && as_model(model_of(x)).graph.is_continuous(as_expr(x));
}

// [[Rcpp::export(rng = false)]]
SEXP core_apply(const std::string& name, const Rcpp::List& arguments) {
  const Arguments x(arguments);
  SEXP shape = common_shape(arguments);
  return shaped(elementwise_functions().at(name)(x.values), x.model, shape);
}

// The first of `arguments` is the variable.
// [[Rcpp::export(rng = false)]]
SEXP core_log_density(const std::string& name, const Rcpp::List& arguments) {
  const Arguments x(arguments);
  SEXP shape = common_shape(arguments);
  return shaped(log_density(name, x.values[0], {x.values.begin() + 1, x.values.end()}), x.model,
                shape);
}

// [[Rcpp::export(rng = false)]]
SEXP core_log_probability(const std::string& name, const Rcpp::List& parameters, SEXP above,
                          SEXP upper) {
  const Arguments x(parameters);
  SEXP model = is_traced(above) ? model_of(above) : is_traced(upper) ? model_of(upper) : x.model;
  return r_expr(log_probability(name, x.values, optional_expr(above), optional_expr(upper)), model);
}

// Sums each row, or with `logs` takes the log of the sum of its exponentials.
// [[Rcpp::export(rng = false)]]
SEXP core_reduce_rows(SEXP x, int rows, bool logs = false) {
  if (Rf_xlength(x) == 0) return Rcpp::NumericVector(rows, std::log(logs ? 0.0 : 1.0));
  return r_expr(reduce_rows(logs ? Op::kLogAddExp : Op::kAdd, as_expr(x), rows), model_of(x));
}

// At least one argument is traced, and their shapes agree with `dimensions`: rows, inner and
// columns.
// [[Rcpp::export(rng = false)]]
SEXP core_matrix_operation(const std::string& name, const Rcpp::List& arguments,
                           const std::vector<int>& dimensions) {
  static const std::map<std::string, Op> operations{{"product", Op::kProduct},
                                                    {"cumsum", Op::kCumulativeSum},
                                                    {"cholesky", Op::kCholesky},
                                                    {"solve_lower", Op::kSolveLower},
                                                    {"solve", Op::kSolve}};
  const Arguments x(arguments);
  return r_expr(apply_to_matrices(operations.at(name), x.values,
                                  {dimensions[0], dimensions[1], dimensions[2]}),
                x.model);
}

// The outputs for each row of `inputs`, in rows. `settings` are those that a fit returned, or none.
// [[Rcpp::export(rng = false)]]
Rcpp::NumericMatrix core_evaluate(SEXP model, SEXP outputs, const Rcpp::NumericMatrix& inputs,
                                  std::vector<double> settings, const Rcpp::List& engine) {
  Graph& graph = as_model(model).graph;
  const Machine machine(compile(graph, graph.as_slots(as_expr(outputs)).slots(), false),
                        graph_kernels_for(instruction_set(engine)));
  if (inputs.ncol() != machine.program().inputs) Rcpp::stop("wrong number of inputs");
  settings.resize(graph.settings().size());
  const Vector fixed = as_vector(settings);
  const Eigen::Map<const Matrix> draws = matrix_view(inputs);
  Rcpp::NumericMatrix result = Rcpp::no_init(inputs.nrow(), Rf_length(outputs));
  Eigen::Map<Matrix> values(result.begin(), result.nrow(), result.ncol());
  Workers workers = make_workers(engine);
  for_batches(workers, padded(draws.rows()) / kLanes, machine.program().cost, [&](Index b, Index) {
    const Index size = std::min(kLanes, draws.rows() - b * kLanes);
    const Machine::Run run(machine, batch_of(draws.middleRows(b * kLanes, size).transpose(), 0),
                           fixed);
    values.middleRows(b * kLanes, size) = run.outputs().leftCols(size).transpose();
  });
  return result;
}

// [[Rcpp::export(rng = false)]]
Rcpp::NumericVector core_input_counts(SEXP model) {
  const Graph& graph = as_model(model).graph;
  return Rcpp::NumericVector::create(Rcpp::Named("continuous") = graph.continuous_inputs(),
                                     Rcpp::Named("discrete") = graph.categories().size());
}

// [[Rcpp::export(rng = false)]]
Rcpp::NumericVector core_categories(SEXP model) {
  return Rcpp::wrap(as_model(model).graph.categories());
}

// [[Rcpp::export(rng = false)]]
bool core_has_effects(SEXP model) { return !as_model(model).effects.empty(); }
