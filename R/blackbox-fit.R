# What vi_blackbox() and vi_density() share: their methods of inference, and the fit that they return.

most_variables <- c(fullrank = 300, flow = 50)

blackbox_method <- function(approx, divergence, control) {
  check_control(control)
  alpha <- if (is.numeric(divergence)) {
    check_argument(
      is_number(divergence) && divergence >= 0,
      divergence,
      "a name, or an alpha of 0 or more",
      "divergence"
    )
  } else {
    c(auto = 1, kl = 1, forward = 0)[[check_choice(divergence, c("auto", "kl", "forward"))]]
  }
  if (!is.null(control$batch_size) && alpha != 1) {
    refuse(
      '{.arg batch_size} takes only {.code divergence = "kl"}, since a subsample biases any other.',
      "bad_argument"
    )
  }
  list(
    approx = check_choice(approx, c("auto", "meanfield", "lowrank", "fullrank", "flow")),
    alpha = alpha,
    estimator = if (control$estimator == "auto") "reparam" else control$estimator,
    optimizer = control$optimizer,
    batch_size = control$batch_size %||% 0L,
    correct = control$correct,
    max_iter = control$max_iter,
    tolerance = control$tolerance,
    seed = sample.int(.Machine$integer.max, 1)
  )
}

# Settles what depends on the numbers of continuous and discrete `inputs`.
method_for <- function(method, inputs) {
  most <- most_variables[method$approx]
  if (isTRUE(inputs[["continuous"]] > most)) {
    refuse(
      c(
        "{.val {method$approx}} takes up to {most} parameters, and there are {big(inputs[['continuous']])}.",
        i = "Set {.arg approx} to {.val auto} or {.val lowrank}."
      ),
      "too_large"
    )
  }
  noisy <- c(
    "the score function" = method$estimator == "score",
    "discrete parameters" = inputs[["discrete"]] > 0,
    "`batch_size`" = method$batch_size > 0
  )
  if (method$optimizer == "auto") {
    method$optimizer <- if (!any(noisy)) {
      "lbfgs"
    } else if (method$approx %in% c("lowrank", "flow")) {
      "adam"
    } else {
      "natural"
    }
  }
  if (method$optimizer == "lbfgs" && any(noisy)) {
    refuse(
      c(
        '{.code optimizer = "lbfgs"} needs exact gradients, which rules out {names(which(noisy))}.',
        i = "Use {.or {.val {c('natural', 'adam', 'sgd')}}}."
      ),
      "bad_argument"
    )
  }
  method
}

# Gives the core's exceptions a class. `unbounded` and `nowhere_finite` are the advice for each.
with_engine_errors <- function(
  code,
  unbounded = "If it is a negative log likelihood, as for {.fn optim}, change its sign.",
  nowhere_finite = "Look for a scale that lacks {.code lower = 0}, or data that the model can't give."
) {
  tryCatch(
    code,
    `std::length_error` = function(error) {
      refuse("The model is too large: it must keep over 20 million values at once.", "too_large")
    },
    `std::range_error` = function(error) {
      refuse(c("The log density rises without end.", i = unbounded), "numerical_failure")
    },
    `std::domain_error` = function(error) {
      refuse(
        c("The log density is not finite at any starting point.", i = nowhere_finite),
        "numerical_failure"
      )
    }
  )
}

# A warning would do for a poor fit, but not for one whose numbers are missing or have overflowed.
check_finite_fit <- function(diagnostics, posterior) {
  if (!all(is.finite(c(diagnostics$elbo, diagnostics$log_evidence, posterior$weights)))) {
    refuse(
      c(
        "The fit found no region in which the log density stays finite.",
        i = "Look for extreme values in the data, bounds that are not declared, and improper priors."
      ),
      "numerical_failure"
    )
  }
  if (!core_all_finite(posterior$draws)) {
    names <- unique(sub("\\[.*", "", names(which(colSums(!is.finite(posterior$draws)) > 0))))
    refuse(
      c(
        "Some draws of {.var {names}} are not finite numbers.",
        i = "Give a parameter a tighter prior, or leave a defined quantity out of {.arg keep}."
      ),
      "numerical_failure"
    )
  }
}

# `run` fits by one method, and returns the core's result with the named `draws`. An uncorrected q has
# no check of its own, so the default fit is made beside it. If `adaptive` coordinates fail, the model's own
# get a turn.
fit_blackbox <- function(fit, method, run, adaptive = FALSE) {
  fitted <- function(method) {
    result <- with_engine_errors(run(method))
    fit$method <- result$method[c("approx", "alpha", "estimator", "optimizer", "correct")]
    fit$posterior <- result[c("draws", "weights")]
    fit$diagnostics <- new_diagnostics(result$report, 0, result$simd)
    fit
  }
  result <- fitted(method)
  if (method$correct && !result$diagnostics$reliable && isTRUE(adaptive)) {
    as_written <- fitted(c(method, as_written = TRUE))
    if (as_written$diagnostics$reliable) result <- as_written
  }
  check_finite_fit(result$diagnostics, result$posterior)
  if (!method$correct) {
    method[c(
      "approx",
      "alpha",
      "estimator",
      "optimizer",
      "batch_size",
      "correct",
      "max_iter"
    )] <- list("auto", 1, "reparam", "auto", 0L, TRUE, 1000L)
    result <- judge_against(result, fitted(method))
  }
  warn_if_doubtful(result)
}

#' @export
describe.elbo_blackbox <- function(fit) {
  method <- fit$method
  parts <- c(
    switch(
      method$approx,
      meanfield = "mean-field",
      lowrank = "low-rank",
      fullrank = "full-rank",
      flow = "flow",
      auto = "automatic"
    ),
    if (method$alpha == 1) {
      "KL(q||p)"
    } else if (method$alpha == 0) {
      "KL(p||q)"
    } else {
      paste("Renyi's alpha =", method$alpha)
    },
    if (method$estimator == "score") "score function",
    switch(method$optimizer, natural = "natural gradients", adam = "Adam", sgd = "SGD"),
    switch(
      fit$diagnostics$correction,
      none = "uncorrected",
      moves = "corrected by Hamiltonian moves",
      paste("corrected by", fit$diagnostics$correction)
    ),
    if (fit$diagnostics$modes > 1) paste(fit$diagnostics$modes, "modes")
  )
  c(fit$description, Method = toString(parts))
}
