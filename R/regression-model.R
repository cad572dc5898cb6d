# From a model frame to what the core fits. Returns the `model`, which a fit keeps, and the `design`
# and `response` of the rows, which it does not.
build_regression <- function(parsed, frame, family, contrasts, extras, engine) {
  rows <- read_response(frame, family, extras)
  label <- names(frame)[1]
  # Thresholds take the intercept's place, so an ordinal model always has its column.
  if (!is.null(rows$categories)) {
    attr(parsed$fixed, "intercept") <- 1L
  }
  recipe <- make_recipe(parsed$fixed, frame, check_contrasts(contrasts, frame))

  used <- rows$weight > 0
  if (!all(used)) {
    frame <- frame[used, , drop = FALSE]
    by_row <- c("y", "weight", "start", "offset")
    rows[by_row] <- lapply(rows[by_row], `[`, used)
  }
  check_size(recipe, rows)
  blocks <- column_blocks(recipe, frame)
  basis <- whitening_basis(blocks, rows$weight, engine)
  dropped <- recipe$names[setdiff(seq_along(recipe$names), basis$kept)]
  if (length(dropped)) {
    cli::cli_inform(
      "Dropping {length(dropped)} column{?s} that the others determine: {.var {dropped}}.",
      class = "elbo_dropped_columns"
    )
  }
  rows <- standardise_response(rows, family, !is.null(basis$constant), label)
  groupings <- make_groupings(parsed$bars, frame, rows$weight)

  for (grouping in if (family$link == "identity") groupings) {
    if (length(grouping$levels) == nrow(frame)) {
      cli::cli_inform(
        "{.var {grouping$name}} has a level for each row, so the data can hardly tell its scale from {.var sigma}.",
        class = "elbo_unidentified"
      )
    }
  }

  design <- core_design(
    basis,
    blocks,
    nrow(frame),
    lapply(groupings, function(grouping) {
      list(
        level = match_levels(grouping, frame),
        columns = standardised(group_columns(grouping, frame), grouping)
      )
    })
  )
  model <- list(
    recipe = recipe,
    basis = basis,
    groupings = groupings,
    nobs = nrow(frame),
    response = rows[intersect(
      names(rows),
      c("centre", "scale", "weight_unit", "categories", "success")
    )],
    structure = core_structure(family, rows, groupings, design)
  )
  list(model = model, design = design, response = rows)
}

read_response <- function(frame, family, extras) {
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
  rows <- family_rules(family)$read(y, weights, check)
  rows$offset <- as.double(model.offset(frame) %||% numeric(nrow(frame)))
  rows
}

check_contrasts <- function(contrasts, frame) {
  check_argument(
    is.null(contrasts) || (is.list(contrasts) && rlang::is_named(contrasts)),
    contrasts,
    "a named list",
    "contrasts"
  )
  unknown <- setdiff(names(contrasts), names(frame))
  if (length(unknown)) {
    refuse("{.arg contrasts} names {.var {unknown}}, which the model does not use.", "bad_argument")
  }
  contrasts
}

# The coefficients and the crossed effects share one dense matrix of this size at most.
most_globals <- 4000

check_size <- function(recipe, rows) {
  columns <- length(recipe$names)
  size <- length(rows$y)
  if (size < 2 || columns > size || (columns == size && sum(rows$weight) < size + 1)) {
    refuse(
      c(
        "The model has {columns} column{?s} but only {size} row{?s}, which is too few for the default prior.",
        i = "Drop some terms, or write a factor with many levels as {.code (1 | factor)}."
      ),
      "too_few_rows"
    )
  }
  if (columns > most_globals) {
    refuse(
      c(
        "The model has {columns} columns, and the limit is {most_globals}.",
        i = "Write a factor with many levels as {.code (1 | factor)}."
      ),
      "too_large"
    )
  }
}

core_design <- function(basis, blocks, rows, factors) {
  list(rows = rows, columns = blocks, centre = basis$centre, basis = basis$basis, factors = factors)
}

core_structure <- function(family, rows, groupings, design) {
  structure <- list(
    distribution = paste(family$family, family$link, sep = "_"),
    coefficients = ncol(design$basis),
    threshold_means = as.double(rows$threshold_means),
    factors = lapply(groupings, function(grouping) {
      list(levels = length(grouping$levels), terms = grouping$widths)
    })
  )
  structure$chain <- core_choose_chain(design, structure)
  crossed <- groupings[setdiff(seq_along(groupings), structure$chain + 1)]
  effects <- sum(effect_counts(crossed))
  if (effects + structure$coefficients > most_globals) {
    refuse(
      c(
        "There are too many crossed effects: {effects} for {.var {grouping_names(crossed)}}.",
        i = "Beyond the largest factor and those it nests in, the limit is {most_globals} effects and coefficients."
      ),
      "too_large"
    )
  }
  structure
}

grouping_names <- function(groupings) vapply(groupings, `[[`, "", "name")

effect_counts <- function(groupings) {
  vapply(groupings, function(grouping) length(grouping$levels) * length(grouping$columns), 0)
}
