# The observed statements of a model, given its posterior draws and perhaps new data.

# Summaries of the fitted data keep their values on new data, as they do in predict.lm().
frozen <- function(expr, values, unknowns) {
  if (!is.call(expr) || call_name(expr) == "function") {
    return(expr)
  }
  name <- call_name(expr)
  if (name %in% c("ave", "rank", "order", "cut", "duplicated")) {
    refuse(
      c(
        "{.code {deparse1(expr)}} depends on the other rows, so it can't be trusted on new data.",
        i = "Compute it beforehand, as a column of the data."
      ),
      "bad_model"
    )
  }
  summaries <- c(
    "unique",
    "levels",
    "table",
    "tapply",
    "quantile",
    "range",
    "mean",
    "median",
    "sd",
    "var",
    "mad",
    "min",
    "max",
    "colMeans"
  )
  fixed <- all(variables_read(expr) %in% setdiff(names(values), unknowns))
  if (fixed && name %in% c(summaries, "scale", "poly", "ns", "bs")) {
    value <- eval(expr, values)
    return(if (name %in% summaries) value else makepredictcall(value, expr))
  }
  if (fixed && name %in% c("factor", "as.factor") && length(expr) == 2) {
    return(as.call(list(with_levels, expr[[2]], levels(eval(expr, values)), deparse1(expr[[2]]))))
  }
  if (name == "for") {
    unknowns <- c(unknowns, as.character(expr[[2]]), defined_names(list(expr)))
  }
  for (k in which(vapply(expr, is.call, NA))) {
    expr[[k]] <- frozen(expr[[k]], values, unknowns)
  }
  expr
}

# Variables that `newdata` leaves out keep their values, unless they belong to rows that it replaces.
merged_data <- function(fit, newdata) {
  new <- model_data(newdata, fit$model, "newdata")
  old <- fit$data
  for (name in intersect(names(new), names(Filter(is.factor, old)))) {
    new[[name]] <- with_levels(new[[name]], levels(old[[name]]), name)
  }
  both <- intersect(names(new), names(old))
  if (!length(both) && length(old) > 1) {
    refuse("{.arg newdata} has none of the model's variables: {.var {names(old)}}.", "bad_data")
  }
  rows <- vapply(old, NROW, 0)
  resized <- rows[both][rows[both] > 1 & rows[both] != vapply(new[both], NROW, 0)]
  stale <- setdiff(
    names(old)[
      rows %in% setdiff(rows[both], 1) | vapply(old, function(x) is_number(x) && x %in% resized, NA)
    ],
    both
  )
  c(new[both], old[setdiff(names(old), c(both, stale))])
}

# Returns the `observations`, and `evaluate`, which gives draws of any expression in them.
observe <- function(fit, newdata, response, ndraws) {
  parsed <- read_model(fit$model, names(fit$data), fit$env)
  tracer <- trace_model(parsed, fit$data, fit$env, given = fit$shapes)
  if (!is.null(newdata)) {
    parsed <- read_model(
      lapply(fit$model, frozen, tracer$values, parsed$unknowns),
      names(fit$data),
      fit$env
    )
    data <- merged_data(fit, newdata)
    # What is missing must not be found in the workspace instead.
    guard <- new.env(parent = fit$env)
    for (name in setdiff(names(fit$data), names(data))) {
      delayedAssign(
        name,
        mistake("{.arg newdata} must hold {.var {name}}."),
        list2env(list(name = name), parent = topenv()),
        guard
      )
    }
    tracer <- trace_model(parsed, data, guard, given = fit$shapes)
  }
  observations <- tracer$observations
  names(observations) <- vapply(
    observations,
    function(each) base_name(each$left) %||% deparse1(each$left),
    ""
  )
  if (!length(observations)) {
    refuse(
      "The model has no observed statement, such as {.code y ~ normal(mu, sigma)} with {.var y} in its data.",
      "bad_argument"
    )
  }
  check_argument(
    all(response %in% names(observations)),
    response,
    paste("among", toString(unique(names(observations)))),
    "response"
  )
  columns <- order(unlist(lapply(fit$shapes, function(shape) {
    rep(isTRUE(shape$discrete), prod(shape$size))
  })))
  inputs <- fit$posterior$draws[resample(fit, check_count(ndraws))$picked, columns, drop = FALSE]
  list(
    observations = observations[is.null(response) | names(observations) %in% response],
    graph = tracer$graph,
    evaluate = function(x) {
      if (!length(x)) {
        return(matrix(0, nrow(inputs), 0))
      }
      core_evaluate(tracer$graph, x, inputs, numeric(), engine_settings(fit$control))
    }
  )
}

# Columns are numbered within each response.
name_columns <- function(values, responses, sizes) {
  colnames(values) <- variable_names(setNames(nm = rep(responses, sizes)))
  values
}

#' @rdname posterior_predict
#' @export
log_lik.elbo_model <- function(object, newdata = NULL, ndraws = 4000, response = NULL, ...) {
  check_no_dots(...)
  observed <- observe(object, newdata, response, ndraws)
  if ("target" %in% unlist(lapply(object$model, all.names))) {
    caution(
      "The log likelihood has only the observed statements, and none of what {.fn target} adds.",
      "partial_likelihood"
    )
  }
  terms <- lapply(observed$observations, `[[`, "terms")
  absent <- unique(names(Filter(is.null, terms)))
  if (length(absent)) {
    refuse("{.arg newdata} must hold {.var {absent}}.", "bad_data")
  }
  name_columns(observed$evaluate(joined(terms)), names(terms), lengths(terms))
}

#' @rdname posterior_predict
#' @export
posterior_predict.elbo_model <- function(
  object,
  newdata = NULL,
  ndraws = 4000,
  response = NULL,
  ...
) {
  check_no_dots(...)
  observed <- observe(object, newdata, response, ndraws)
  # One pass of the graph serves all the statements.
  slots <- unique(rapply(
    lapply(unname(observed$observations), `[[`, "distribution"),
    as.vector,
    "elbo_traced"
  ))
  values <- if (length(slots)) observed$evaluate(with_graph(slots, observed$graph))
  draws_of <- function(x) {
    if (is_traced(x)) {
      values[, match(x, slots), drop = FALSE]
    } else {
      matrix(x, ndraws, length(x), byrow = TRUE)
    }
  }
  simulated <- lapply(observed$observations, function(each) {
    if (!is.null(each$x) && !length(each$x)) {
      return(matrix(0, ndraws, 0))
    }
    several <- !is.null(each$distribution$event)
    rows <- max(
      distribution_rows(each$distribution),
      if (several) row_count(each$x) else length(each$x),
      if (is.null(each$x) && is.data.frame(newdata)) nrow(newdata)
    )
    # R's quantile functions warn of each NaN, which is reported below.
    suppressWarnings(simulate_distribution(each$distribution, rows, ndraws, draws_of))
  })
  for (name in names(Filter(function(draws) !all(is.finite(draws)), simulated))) {
    refuse(
      c(
        "Some simulations of {.var {name}} are not finite numbers.",
        i = "Look for infinite values in the data, and give tighter priors to what the data hardly bound."
      ),
      c("overflow", "numerical_failure")
    )
  }
  name_columns(do.call(cbind, simulated), names(simulated), vapply(simulated, ncol, 0))
}

#' @export
predict.elbo_blackbox <- function(object, ...) {
  refuse(
    c(
      "A black-box model has no one mean to predict.",
      i = "Use {.fn posterior_predict}, or {.arg keep} the quantity."
    ),
    "bad_argument"
  )
}
