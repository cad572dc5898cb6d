# Fits a regression to a model frame, by whichever engine suits it.

# The parts of a fit from which it can be made again.
given_parts <- c(
  "format",
  "call",
  "formula",
  "family",
  "prior",
  "contrasts",
  "extras",
  "request",
  "control",
  "parsed",
  "variables"
)

fit_frame <- function(given, frame, previous = NULL) {
  engine <- engine_settings(given$control)
  response <- read_response(frame, given$family, given$extras)
  smooths <- unlist(
    lapply(
      given$parsed$smooths,
      make_smooths,
      frame,
      response$weight,
      environment(given$parsed$fixed)
    ),
    recursive = FALSE
  )
  used <- response$weight > 0
  model <- outline_model(
    given,
    frame,
    response,
    if (all(used)) frame else frame[used, , drop = FALSE],
    smooths
  )
  rows <- read_rows(model, frame, response, lapply(smooths, `[[`, "fitted"))
  fit <- as_regression(complete_model(model, row_totals(model, rows, engine)), frame)
  warm <- warm_start(previous, fit)
  built <- core_rows(fit, rows, warm)

  result <- NULL
  if (!needs_graph(fit)) {
    in_one_part <- function(fit) {
      built$design$basis <- fit$basis$basis
      list(parts = 1L, part = function(i) built, folder = "")
    }
    result <- fit_structured(
      fit,
      list(levels = rows$levels, whole = TRUE),
      in_one_part,
      warm,
      engine
    )
  }
  if (is.null(result) || deserves_graph(result)) {
    check_method(fit)
    built$observed <- c(as_observed(rows$response), rows$response["offset"])
    second <- fit_by_graph(fit, built, engine)
    if (is.null(result) || second$diagnostics$reliable) result <- second
  }
  finish_regression(result)
}

# θ holds log scales, whose squares must not overflow.
finish_regression <- function(fit) {
  if (!all(is.finite(c(elbo(fit), log_evidence(fit)))) || any(fit$posterior$theta > 300)) {
    refuse(
      c(
        "A scale of the model runs off to zero or infinity.",
        i = "Look for predictors that fit the response exactly, and for extreme priors."
      ),
      "numerical_failure"
    )
  }
  warn_if_doubtful(fit)
}

# The black-box engine is slower, but reaches posteriors that are too irregular for the structured one.
deserves_graph <- function(fit) {
  affordable <- is_default(fit$request) && fit$nobs <= 20000 && fit$control$max_iter >= 100
  # The sparse method misses the skew of levels with so few rows, which can move a scale by 0.15 sd.
  rough <- fit$control$crossed == "auto" &&
    !is_scaled(fit) &&
    fit$nobs < 8 * sparse_effects(fit$structure)
  (affordable && rough) || (!fit$diagnostics$reliable && (affordable || is_unusual(fit)))
}

is_default <- function(method) {
  identical(method[1:3], list(approx = "structured", divergence = "forward", correct = TRUE))
}

is_unusual <- function(fit) is_categorical(fit) || length(fit$basis$other_priors) > 0

check_method <- function(fit) {
  if (is_unusual(fit) && !is_default(fit$request)) {
    refuse(
      c(
        "This model takes only the default {.arg approx}, {.arg divergence} and {.arg correct}.",
        i = "Its response is categorical, or a coefficient's prior is not normal."
      ),
      "bad_argument"
    )
  }
}
