# A regression meets its rows three times: it reads them, adds them up to fix its priors, and hands them
# to the core. Each step takes any set of rows, so it serves a data frame, a batch and a shard alike.

# `known` is a model's `response`, whose categories are then not learned again from these rows.
read_response <- function(frame, family, extras, known = NULL) {
  label <- names(frame)[1]
  y <- frame[[1]]
  weights <- frame[["(weights)"]] %||% rep(1, nrow(frame))
  for (name in c(names(frame)[attr(attr(frame, "terms"), "offset")], "(weights)", "(offset)")) {
    column <- frame[[name]] %||% 0
    if (!(is.numeric(column) || is.logical(column)) || NCOL(column) != 1) {
      refuse("{.var {column_label(name, extras)}} must be one column of numbers.", "bad_data")
    }
  }
  weights <- as.double(weights)
  check_values(
    weights,
    weights < 0,
    column_label("(weights)", extras),
    "no negative numbers",
    row_names(frame)
  )
  if (!any(weights > 0)) {
    refuse("Every row has a weight of zero.", "bad_data")
  }
  check <- list(
    values = function(values, bad, wanted) {
      check_values(values, bad, label, wanted, row_names(frame))
    },
    type = function(ok, wanted) {
      if (!ok) {
        refuse("For the {family$family} family, {.var {label}} must hold {wanted}.", "bad_data")
      }
    }
  )
  number <- function(labels) {
    replace(rep(1, length(y)), weights > 0, with_levels(y[weights > 0], labels, label))
  }
  rows <- if (!is.null(known$categories)) {
    list(y = number(known$categories), weight = weights, start = numeric(length(y)))
  } else {
    binary <- if (!is.null(known$success)) number(c(known$failure, known$success)) - 1
    family_rules(family)$read(binary %||% y, weights, check)
  }
  rows$offset <- frame_offset(frame)
  rows
}

# As model.offset(), which refuses logical values.
frame_offset <- function(frame) {
  names <- c(
    names(frame)[attr(attr(frame, "terms"), "offset")],
    intersect("(offset)", names(frame))
  )
  Reduce(`+`, lapply(frame[names], as.double)) %||% numeric(nrow(frame))
}

# Adds the columns of the rows that have weight to their `response`. `smoothed` holds the smooths' columns.
read_rows <- function(model, frame, response, smoothed = list()) {
  used <- response$weight > 0
  if (!all(used)) {
    frame <- frame[used, , drop = FALSE]
    by_row <- lengths(response) == length(used) &
      names(response) %in% c("y", "weight", "start", "offset", "log_constant")
    response[by_row] <- lapply(response[by_row], `[`, used)
    smoothed <- lapply(smoothed, block_rows, used)
  }
  smoothed <- smooth_design(smoothed)
  # All intercepts share one column.
  attr(frame, "ones") <- if (all(response$weight == 1)) response$weight else rep(1, nrow(frame))
  list(
    response = response,
    blocks = c(column_blocks(model$recipe, frame), smoothed$blocks),
    levels = lapply(model$groupings, match_levels, frame),
    slopes = lapply(model$groupings, group_columns, frame),
    smooths = smoothed$factors
  )
}

# `scalars` covers the response, the offset, and then each grouping's columns.
row_totals <- function(model, rows, engine) {
  response <- rows$response
  y <- if (is_scaled(model)) response$y - response$offset else response$y
  scalars <- c(list(y, response$offset), unlist(rows$slopes, recursive = FALSE))
  list(
    columns = column_sums(rows$blocks, response$weight, engine),
    scalars = column_sums(scalars, response$weight, engine),
    log_constant = sum(response$log_constant),
    categories = vapply(
      seq_along(model$response$categories),
      function(k) sum(response$weight[y == k]),
      0
    ),
    counts = Map(
      function(level, grouping) tabulate(level, length(grouping$levels)),
      rows$levels,
      model$groupings
    )
  )
}

add_totals <- function(a, b) {
  list(
    columns = add_column_sums(a$columns, b$columns),
    scalars = add_column_sums(a$scalars, b$scalars),
    log_constant = a$log_constant + b$log_constant,
    categories = a$categories + b$categories,
    counts = Map(`+`, a$counts, b$counts)
  )
}

# The `design` and the standardised `response`, as the core takes them.
core_rows <- function(model, rows, warm = NULL) {
  size <- length(rows$response$y)
  factors <- Map(
    function(grouping, level, columns) {
      list(level = level, columns = standardised(columns, grouping))
    },
    model$groupings,
    rows$levels,
    rows$slopes
  )
  design <- core_design(model$basis, rows$blocks, size, c(factors, rows$smooths))
  response <- rows$response
  if (!is.null(warm)) {
    response$start <- warm_predictor(warm, design, response)
  }
  response <- standardised_response(response, model, cold = is.null(warm))
  if (!is.null(model$basis$moved)) {
    response$offset <- response$offset +
      times_blocks(rows$blocks, model$basis$moved) / model$response$scale
  }
  list(design = design, response = response)
}

core_design <- function(basis, blocks, rows, factors) {
  list(rows = rows, columns = blocks, centre = basis$centre, basis = basis$basis, factors = factors)
}
