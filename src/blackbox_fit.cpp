// Bindings that fit a black-box model, and that let tests and benchmarks look inside one.
#include <map>

#include "blackbox/fit.h"
#include "graph/compile.h"
#include "graph_bridge.h"

// After Rcpp, which must be the first to include R's headers.
#include <elbo/density.h>

using namespace elbo;
using Rcpp::Named;

namespace {

Estimator as_estimator(const Rcpp::List& method) {
  return {Rcpp::as<double>(method["alpha"]), Rcpp::as<std::string>(method["estimator"]) == "score"};
}

Method as_method(const Rcpp::List& method) {
  static const std::map<std::string, std::optional<Shape>> shapes{{"auto", std::nullopt},
                                                                  {"meanfield", Shape::kMeanField},
                                                                  {"lowrank", Shape::kLowRank},
                                                                  {"fullrank", Shape::kFullRank},
                                                                  {"flow", Shape::kFlow}};
  static const std::map<std::string, Optimizer> optimizers{{"lbfgs", Optimizer::kLbfgs},
                                                           {"natural", Optimizer::kNatural},
                                                           {"adam", Optimizer::kAdam},
                                                           {"sgd", Optimizer::kSgd}};
  return {shapes.at(Rcpp::as<std::string>(method["approx"])),
          as_estimator(method),
          optimizers.at(Rcpp::as<std::string>(method["optimizer"])),
          Rcpp::as<int>(method["batch_size"]),
          Rcpp::as<bool>(method["correct"]),
          Rcpp::as<int>(method["max_iter"]),
          Rcpp::as<double>(method["tolerance"]),
          Rcpp::as<std::uint32_t>(method["seed"])};
}

// A density that other code computes: a compiled function of one draw, or an R function of a batch.
class Foreign final : public Density {
 public:
  Foreign(SEXP function, Index size, bool differentiable, const GraphKernels& kernels)
      : Density({size, {}, {}, 0, differentiable, &kernels}),
        function_(function),
        compiled_(TYPEOF(function) == EXTPTRSXP
                      ? static_cast<elbo_density*>(R_ExternalPtrAddr(function))
                      : nullptr) {
    facts_.cost = (compiled_ != nullptr ? 2e4 : 1.5e5) + 100 * static_cast<double>(size);
  }

  Batch evaluate(const BatchMatrix& x, const Request& request) const override {
    const bool differentiate = request.gradient != nullptr;
    const Matrix points = x;
    Matrix results = Matrix::Zero(1 + size(), kLanes);  // each value above its gradient
    if (compiled_ == nullptr) {
      const Rcpp::NumericMatrix returned =
          Rcpp::Function(function_)(r_matrix(points), differentiate);
      results = matrix_view(returned);
    }
    Batch values;
    for (Index lane = 0; lane < kLanes; ++lane) {
      values[lane] =
          compiled_ == nullptr
              ? results(0, lane)
              : compiled_->log_density(
                    &points(0, lane), differentiate ? &results(1, lane) : nullptr, compiled_->data);
    }
    if (differentiate) *request.gradient = results.bottomRows(size());
    if (request.blankets != nullptr)
      *request.blankets = as_array(values).transpose().replicate(size(), 1);
    mark_failures(values, request.gradient);
    return values;
  }

 private:
  SEXP function_;
  const elbo_density* compiled_;
};

Guess around(const Vector& point) { return {point, point, Vector::Ones(point.size())}; }

Rcpp::List r_outcome(const Outcome& outcome, const Vector& settings, const Rcpp::List& engine) {
  Rcpp::NumericMatrix inputs =
      Rcpp::no_init(static_cast<int>(outcome.draws.cols()), static_cast<int>(outcome.draws.rows()));
  Eigen::Map<Matrix>(inputs.begin(), inputs.nrow(), inputs.ncol()) = outcome.draws.transpose();
  return Rcpp::List::create(Named("inputs") = inputs, Named("weights") = r_vector(outcome.weights),
                            Named("settings") = r_vector(settings),
                            Named("report") = r_report(outcome.report),
                            Named("simd") = name_of(instruction_set(engine)));
}

}  // namespace

// [[Rcpp::export(rng = false)]]
Rcpp::List core_fit_model(SEXP model, const Rcpp::List& method, const Rcpp::List& engine) {
  const Method settings = as_method(method);
  ModelDensity density(as_model(model), graph_kernels_for(instruction_set(engine)),
                       settings.estimator.score);
  Workers workers = make_workers(engine);
  Guess guess = around(Vector::Zero(density.continuous()));
  for (const auto& [input, prior] : as_model(model).priors) {
    std::tie(guess.prior_centre[input], guess.prior_scale[input]) = prior;
  }
  const Outcome outcome = fit_blackbox(density, guess, settings, workers);
  return r_outcome(outcome, density.settings(), engine);
}

// `map` holds the density's variables and then their log Jacobian, as functions of its graph's
// inputs.
// [[Rcpp::export(rng = false)]]
Rcpp::List core_fit_foreign(SEXP callee, bool differentiable, SEXP map,
                            const std::vector<double>& guess, const Rcpp::List& method,
                            const Rcpp::List& engine) {
  const GraphKernels& kernels = graph_kernels_for(instruction_set(engine));
  const Foreign foreign(callee, count(guess), differentiable, kernels);
  const Machine machine(compile(as_model(model_of(map)).graph, as_expr(map).slots(), false),
                        kernels);
  Transported density(foreign, machine, {});
  Workers workers = make_workers(engine);
  return r_outcome(fit_blackbox(density, around(as_vector(guess)), as_method(method), workers), {},
                   engine);
}

// NULL for a pointer that elbo_make_density() did not make in this session.
// [[Rcpp::export(rng = false)]]
SEXP core_describe_pointer(SEXP pointer) {
  const auto* density = static_cast<const elbo_density*>(R_ExternalPtrAddr(pointer));
  if (density == nullptr || R_ExternalPtrTag(pointer) != Rf_install(ELBO_DENSITY_TAG))
    return R_NilValue;
  return Rcpp::List::create(Named("size") = density->size,
                            Named("has_gradient") = density->has_gradient != 0,
                            Named("thread_safe") = density->thread_safe != 0);
}

// The log density at each row of `inputs`, and then its gradient.
// [[Rcpp::export(rng = false)]]
Rcpp::NumericMatrix core_log_joint(SEXP model, const Rcpp::NumericMatrix& inputs,
                                   const Rcpp::List& engine) {
  const ModelDensity density(as_model(model), graph_kernels_for(instruction_set(engine)), false);
  if (inputs.ncol() != density.size()) Rcpp::stop("wrong number of inputs");
  Workers workers = make_workers(engine);
  return r_matrix(map_draws(matrix_view(inputs).transpose(), 1 + density.continuous(),
                            density.facts().cost, workers,
                            [&](const BatchMatrix& x) {
                              BatchMatrix gradient;
                              BatchMatrix both(1 + density.continuous(), kLanes);
                              both.row(0) = as_array(density.evaluate(x, {&gradient})).transpose();
                              both.bottomRows(density.continuous()) = gradient;
                              return both;
                            })
                      .transpose());
}

// Independent estimates of the bound's gradient, in rows, at the mean-field q with these means and
// sds. `devices` switches path_only, mirrored, blankets and baseline.
// [[Rcpp::export(rng = false)]]
Rcpp::NumericMatrix core_gradient_draws(SEXP model, const std::vector<double>& means,
                                        const std::vector<double>& sds, const Rcpp::List& method,
                                        const std::vector<bool>& devices, int repeats,
                                        const Rcpp::List& engine) {
  const GraphKernels& kernels = graph_kernels_for(instruction_set(engine));
  const ModelDensity density(as_model(model), kernels, true);
  if (count(means) != density.continuous() || sds.size() != means.size())
    Rcpp::stop("wrong number of inputs");
  const Framed framed(density, Frame(kernels, as_vector(means), as_vector(sds)));
  const Family family(framed, Shape::kMeanField);
  const Estimator plain = as_estimator(method);
  const Estimator estimator{plain.alpha,   plain.score,   devices.at(0),
                            devices.at(1), devices.at(2), devices.at(3)};
  const Vector phi = Vector::Zero(family.parameters());
  RandomStream random(Rcpp::as<std::uint32_t>(method["seed"]), 0);
  Workers workers = make_workers(engine);
  Matrix gradients(repeats, phi.size());
  for (Index i = 0; i < repeats; ++i) {
    gradients.row(i) = estimate_bound(framed, family, phi, step_noise(framed, estimator, random),
                                      estimator, workers)
                           .gradient;
  }
  return r_matrix(gradients);
}
