# Fits a regression to rows that come in batches or lie on a cluster. `ask(step, ...)` runs a step of
# holding.R wherever there are rows, and returns a list of the results.

is_scattered <- function(data) inherits(data, "elbo_shards") || is_batched(data)

fit_scattered <- function(given, data, subset, na_action, previous) {
  remote <- inherits(data, "elbo_shards")
  link <- if (remote) cluster_link(data$cluster) else local_link()
  on.exit(link$close())
  columns <- Reduce(intersect, link$open(data))
  given$parsed <- parse_formula(
    given$formula,
    list2DF(lapply(setNames(nm = columns), function(x) 0))
  )
  if (length(given$parsed$smooths)) {
    refuse_scattered(
      sprintf("The smooth of `%s`", deparse1(given$parsed$smooths[[1]]$variables[[1]])),
      "Use a basis with fixed knots, such as `splines::ns(x, knots = c(2, 4), Boundary.knots = c(0, 6))`."
    )
  }
  given <- without_caller(given, columns, subset)
  if (remote) {
    capture_globals(given, c(columns, names(environment(given$formula))), subset)
  }
  # Only this process shows progress.
  request <- c(given, list(subset = subset, na_action = na_action))
  request$control$progress <- given$control$progress && !remote

  outlines <- link$ask("scan_holding", request)
  filled <- !vapply(outlines, is.null, NA)
  if (!any(filled)) {
    refuse("There are no rows to fit.", "bad_data")
  }
  link$keep(filled)
  outline <- join_outlines(outlines[filled], request)
  frame <- build_frame(given$parsed, outline$sample, given$extras, NULL)
  members <- member_frame(given, outline$members)
  response <- read_response(frame, given$family, given$extras)
  model <- outline_model(request, frame, response, members)
  totals <- link$ask("holding_totals", model)
  model <- complete_model(model, Reduce(add_totals, totals))
  model$control <- given$control
  fit <- as_regression(model[!names(model) %in% c("subset", "na_action")], frame, partial = TRUE)
  if (is_categorical(fit) || has_graph_priors(fit)) {
    refuse_scattered("A categorical response, a horseshoe or a bounded prior on a coefficient")
  }
  whole <- vapply(seq_along(fit$groupings), FUN.VALUE = NA, function(f) {
    all(Reduce(`+`, lapply(totals, function(own) own$counts[[f]] > 0)) == 1)
  })
  nesting <- list(levels = lapply(fit$groupings, match_levels, members), whole = whole)
  model$control <- request$control
  warm <- warm_start(previous, fit)
  engine <- engine_settings(given$control)
  engine$threads <- if (remote) 1L else engine$threads
  rows <- function(fit) {
    model[c("basis", "structure")] <- fit[c("basis", "structure")]
    link$rows(model, warm)
  }
  fit <- fit_structured(fit, nesting, rows, warm, engine)
  fit$diagnostics$traffic <- link$traffic()
  finish_regression(fit)
}

# A worker's global variables are not the caller's, so those that the model uses join the formula's environment.
capture_globals <- function(given, known, subset) {
  used <- unlist(lapply(c(given$formula, given$extras, subset), all.names))
  list2env(
    mget(intersect(setdiff(used, known), names(globalenv())), globalenv()),
    environment(given$formula)
  )
}

local_link <- function() {
  holding <- new.env()
  list(
    open = function(data) list(open_holding(holding, data)),
    ask = function(step, ...) list(get(step)(holding, ...)),
    keep = invisible,
    rows = function(model, warm) holding_rows(holding, model, warm),
    traffic = function() NULL,
    close = function() close_holding(holding)
  )
}

refuse_scattered <- function(what, advice = NULL) {
  refuse(
    c("{what} needs all the rows in one data frame.", i = if (!is.null(advice)) "{advice}"),
    "needs_data_frame"
  )
}

# The fitted rows, for a method that needs them all.
own_frame <- function(fit) {
  if (fit$partial) {
    refuse(
      c(
        "This fit read its rows in batches or shards, and did not keep them.",
        i = "Give the rows as {.arg newdata} if this method takes it, or as {.arg data} to emmeans.",
        i = "For anything else, fit a data frame."
      ),
      "needs_data_frame"
    )
  }
  fit$frame
}
