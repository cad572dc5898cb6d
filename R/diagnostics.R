#' How good a fit is
#'
#' `elbo()` is the evidence lower bound at the fitted approximation, with all its constants.
#' `log_evidence()` is the best estimate of the log marginal likelihood itself, which is the one to
#' compare between models. Like any marginal likelihood, it depends on the priors.
#' `vi_diagnostics()` says whether the fit can be trusted.
#'
#' @param fit A fit of class `elbo_fit`.
#' @return `elbo()` and `log_evidence()` return a number. `vi_diagnostics()` returns a list:
#'
#' * `converged`: whether every iteration reached its tolerance.
#' * `reliable`: whether the fit converged and passed its checks.
#' * `problem`: if not, what is wrong and what to do. Otherwise `NULL`.
#' * `trace`: the bound at each iteration. While a structured fit seeks the mode of its scales, their
#'   spread enters the bound to second order only, so its trace need not rise at every step.
#' * `correction`: how the approximation was brought to the exact posterior. `"weights"` means
#'   importance weights. `"moments"` means that it was so close that only its mean and covariance
#'   were adjusted. `"centre"` means that there were too many dense crossed effects for weights, so only
#'   its position was. `"moves"` means Hamiltonian moves. `"none"` is for uncorrected fits.
#' * `effective_draws` and `pareto_k`: the effective size and the Pareto tail shape of the importance
#'   weights, where they were used. A fit is unreliable with under 400 effective draws, or if k is
#'   above 0.7 and one draw has over 1% of the weight.
#'   After Hamiltonian moves, `effective_draws` is the least over the parameters.
#' * `modes`: how many modes hold over 0.1% of the posterior.
#' * `simd`: the vector instructions used.
#' * `sweeps`: for a regression, how often it updated all its group effects.
#' * `traffic`: for a fit to [vi_shards()], the number of exchanges, and the bytes sent and received in them.
#' @examples
#' fit <- vi_glm(breaks ~ wool + tension, warpbreaks, negbinomial())
#' vi_diagnostics(fit)$reliable
#' elbo(fit)
#' log_evidence(fit) - log_evidence(update(fit, family = poisson()))
#' @export
vi_diagnostics <- function(fit) {
  diagnostics <- check_fit(fit)$diagnostics
  diagnostics[setdiff(names(diagnostics), c("elbo", "log_evidence"))]
}

#' @rdname vi_diagnostics
#' @export
elbo <- function(fit) check_fit(fit)$diagnostics$elbo

#' @rdname vi_diagnostics
#' @export
log_evidence <- function(fit) check_fit(fit)$diagnostics$log_evidence

check_fit <- function(fit) {
  check_argument(inherits(fit, "elbo_fit"), class(fit), "a fit made by elbo", "fit")
  fit
}

new_diagnostics <- function(report, log_constant, simd) {
  problem <- if (!report$converged) {
    c(
      "The fit did not converge.",
      "Raise `max_iter` in `vi_control()`. If that fails, look for a predictor that fits the response exactly."
    )
  } else if (nzchar(report$doubt)) {
    doubts[[report$doubt]]
  }
  list(
    converged = report$converged,
    reliable = is.null(problem),
    problem = problem,
    trace = report$trace + log_constant,
    correction = report$correction,
    effective_draws = report$effective_draws,
    pareto_k = report$pareto_k,
    modes = report$modes,
    simd = simd,
    elbo = report$elbo + log_constant,
    log_evidence = report$log_evidence + log_constant
  )
}

doubts <- list(
  weights = c(
    "The posterior is too irregular to approximate well, so its intervals may be wrong.",
    "Simplify what the data say little about, such as correlated slopes or many levels with no events, or use NUTS."
  ),
  quadrature = c(
    "The group effects could not be integrated out accurately, so their scales may be wrong.",
    "Let fewer columns vary by group, or use NUTS."
  ),
  mixing = c(
    "The approximation could not be brought to the posterior within its budget, so the answer may be wrong.",
    "Look for parameters that the data leave unidentified or whose bounds are not declared, or use NUTS."
  ),
  curvature = c(
    "The posterior has a region too narrow or curved to reach, so the answer may be wrong.",
    "Give the scales tighter priors, and declare each parameter's bounds."
  ),
  starts = c(
    "No two starts agreed on the best bound, so a better fit may exist.",
    "Ask for fewer components, factors or effects, or compare fits under other seeds."
  ),
  modes = c(
    "The posterior has many modes, and some may have been missed.",
    "If its components are exchangeable, identify them with `ordered = TRUE` or with their priors."
  ),
  crossed = c(
    "Two crossed factors both have many levels with little data each, so their scales may be wrong.",
    "Pool or drop the rarest levels of one of them, or use NUTS."
  )
)

# Takes the evidence from `reference`, and doubts `fit` if a parameter's centre or spread differs.
judge_against <- function(fit, reference) {
  own <- centre_and_spread(fit)
  exact <- centre_and_spread(reference)
  shift <- abs(own[, 1] - exact[, 1]) / exact[, 2]
  ratio <- own[, 2] / exact[, 2]
  error <- pmax(shift / 0.25, abs(ratio - 1) / 0.2)
  error[!is.finite(error)] <- 0
  problem <- fit$diagnostics$problem %||% reference$diagnostics$problem
  if (is.null(problem) && any(error > 1)) {
    worst <- which.max(error)
    fault <- if (shift[worst] / 0.25 == error[worst]) {
      sprintf("is %.1f sd from where it should be", shift[worst])
    } else {
      sprintf("has %.0f%% of its true spread", 100 * ratio[worst])
    }
    problem <- c(
      sprintf("This approximation is poor: `%s` %s.", rownames(own)[worst], fault),
      "Refit with the default `approx` and `control`."
    )
  }
  fit$diagnostics[c("problem", "reliable", "log_evidence")] <- list(
    problem,
    is.null(problem),
    log_evidence(reference)
  )
  fit
}

# From the 5%, 50% and 95% quantiles, which exist whatever the tails and notice a second mode.
centre_and_spread <- function(fit) {
  table <- parameter_table(fit, 0.9)
  cbind(
    (table[, 1] + (table[, 3] + table[, 4]) / 2) / 2,
    (table[, 4] - table[, 3]) / (2 * qnorm(0.95))
  )
}

warn_if_doubtful <- function(fit) {
  problem <- fit$diagnostics$problem
  if (!is.null(problem)) {
    caution(
      c("{problem[1]}", i = "{problem[2]}"),
      if (fit$diagnostics$converged) "unreliable" else "not_converged"
    )
  }
  fit
}
