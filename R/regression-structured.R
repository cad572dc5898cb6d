# Runs the structured engine. `rows(fit)` gives the rows as the core takes them for a model with its roles,
# and regression-roles.R describes `nesting`.
fit_structured <- function(fit, nesting, rows, warm, engine) {
  crossed <- fit$control$crossed
  result <- fit_checked(with_roles(fit, nesting, crossed), rows, warm, engine)
  if (crossed == "auto" && prefers_dense(result)) {
    result <- fit_checked(with_roles(fit, nesting, "dense"), rows, warm, engine)
  }
  result
}

# The sparse method takes levels to be independent but for a common shift. Where few rows link them they are
# not, and the bound falls short of the evidence.
prefers_dense <- function(fit) {
  effects <- sparse_effects(fit$structure)
  gap <- log_evidence(fit) - elbo(fit)
  fit$method$correct &&
    effects > 0 &&
    effects + nrow(fit$posterior$globals) <= 1000 &&
    gap > 0.02 * effects
}

# An uncorrected q has no check of its own, so the corrected one is fitted beside it.
fit_checked <- function(fit, rows, warm, engine) {
  check_method(fit)
  method <- c(fit$request, warm$method)
  result <- fit_posterior(fit, rows(fit), method, engine)
  if (method$correct) {
    return(result)
  }
  method[c("approx", "divergence", "correct")] <- list("structured", "forward", TRUE)
  judge_against(result, fit_posterior(fit, rows(fit), method, engine))
}

fit_posterior <- function(fit, rows, method, engine) {
  result <- tryCatch(
    core_fit_regression(rows, fit$structure, method, engine),
    `std::domain_error` = function(error) {
      refuse(
        c(
          "The likelihood of {.var {names(fit$frame)[1]}} can't be computed.",
          i = "Look for extreme values in it, in the offset and in the weights."
        ),
        "numerical_failure"
      )
    }
  )
  fit$method <- method[c("approx", "divergence", "correct")]
  fit$posterior <- result[c("theta", "globals", "weights", "local", "effects")]
  fit$posterior$theta_points <- result$report$theta_points
  fit$diagnostics <- new_diagnostics(result$report, fit$response$log_constant, result$simd)
  fit$diagnostics$sweeps <- result$sweeps
  fit
}
