# From a model frame to what the core fits. Returns the `model`, which a fit keeps, and the rows' `design`,
# standardised `response` and `observed` values, which it does not.
build_regression <- function(fit, frame, engine) {
  rows <- read_response(frame, fit$family, fit$extras)
  observed <- c(as_observed(rows), rows["offset"])
  fixed <- fit$parsed$fixed
  # Thresholds take the intercept's place, so an ordinal model always has its column.
  if (is_ordinal(fit)) {
    attr(fixed, "intercept") <- 1L
  }
  model <- list(
    family = fit$family,
    recipe = make_recipe(fixed, frame, check_contrasts(fit$contrasts, frame))
  )
  smooths <- unlist(
    lapply(fit$parsed$smooths, make_smooths, frame, rows$weight, environment(fixed)),
    recursive = FALSE
  )
  smoothed <- lapply(smooths, `[[`, "fitted")
  model$smooths <- lapply(smooths, function(smooth) smooth[names(smooth) != "fitted"])
  model$columns <- c(model$recipe$names, unpenalised_names(smooths))

  used <- rows$weight > 0
  if (!all(used)) {
    frame <- frame[used, , drop = FALSE]
    by_row <- c("y", "weight", "start", "offset")
    rows[by_row] <- lapply(rows[by_row], `[`, used)
    observed <- lapply(observed, `[`, used)
    smoothed <- lapply(smoothed, block_rows, used)
  }
  model$nobs <- nrow(frame)
  smoothed <- smooth_design(smoothed)
  priors <- prior_ledger(fit$prior)
  prefixes <- if (is_categorical(fit)) paste0(rows$categories[-1], "_") else list(NULL)
  own <- model$columns != "(Intercept)" &
    Reduce(
      `&`,
      lapply(prefixes, function(prefix) {
        !vapply(
          coefficient_targets(model, prefix),
          function(targets) is.null(find_prior(priors, targets)),
          NA
        )
      })
    )
  check_size(model$columns, own, rows)
  blocks <- c(column_blocks(model$recipe, frame), smoothed$blocks)
  basis <- default_basis(blocks, rows$weight, own, engine)
  mention_dropped(model$columns[-c(basis$kept, which(own), length(own) + 1)])
  rows <- standardise_response(rows, fit$family, !is.null(basis$constant), names(frame)[1])
  model$response <- rows[intersect(names(rows), c("scale", "weight_unit", "categories", "success"))]
  model$groupings <- make_groupings(fit$parsed$bars, frame, rows$weight, priors)
  mention_unidentified(model)
  factors <- c(
    lapply(model$groupings, function(grouping) {
      list(
        level = match_levels(grouping, frame),
        columns = standardised(group_columns(grouping, frame), grouping)
      )
    }),
    smoothed$factors
  )

  means <- function() unlist(lapply(blocks, crossprod, x = rows$weight)) / sum(rows$weight)
  components <- Map(
    function(prefix, centre) {
      basis <- with_coefficient_priors(basis, model, priors, prefix, centre, means)
      list(
        prefix = prefix,
        basis = basis,
        structure = core_structure(model, basis, rows, priors, prefix)
      )
    },
    prefixes,
    rows$centre,
    USE.NAMES = FALSE
  )
  model <- c(
    model,
    components[[1]][c("basis", "structure")],
    if (is_categorical(fit)) list(components = components)
  )
  model$priors <- prior_table(priors)
  if (!is.null(model$basis$moved)) {
    rows$offset <- rows$offset + times_blocks(blocks, model$basis$moved) / rows$scale
  }
  list(
    model = model[names(model) != "family"],
    design = core_design(model$basis, blocks, nrow(frame), factors),
    response = rows,
    observed = observed
  )
}

mention_dropped <- function(dropped) {
  if (length(dropped)) {
    cli::cli_inform(
      "Dropping {length(dropped)} column{?s} that the others determine: {.var {dropped}}.",
      class = "elbo_dropped_columns"
    )
  }
}

mention_unidentified <- function(model) {
  for (grouping in if (model$family$link == "identity") model$groupings) {
    if (length(grouping$levels) == model$nobs) {
      cli::cli_inform(
        "{.var {grouping$name}} has a level for each row, so the data can hardly tell its scale from {.var sigma}.",
        class = "elbo_unidentified"
      )
    }
  }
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

# Columns with a prior of their `own` need no rows.
check_size <- function(names, own, rows) {
  columns <- sum(!own)
  size <- length(rows$y)
  if (size < 2 || columns > size || (columns == size && sum(rows$weight) < size + 1)) {
    refuse(
      c(
        "The model has {columns} column{?s} but only {size} row{?s}, which is too few for the default prior.",
        i = "Give them a {.arg prior} such as {.code b ~ horseshoe()}, or choose among them with {.fn vi_select}."
      ),
      "too_few_rows"
    )
  }
  columns <- length(names)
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

# The sizes and priors of everything that the core fits.
core_structure <- function(model, basis, rows, priors, prefix) {
  blocks <- smooth_blocks(model$smooths)
  smooth_factor <- function(name, width, owner) {
    targets <- c(paste0("sds_", prefix, c(name, model$smooths[[owner]]$label)), "sds")
    list(
      levels = 1L,
      terms = width,
      scales = list(claim_scalar(priors, targets, scale_scalar(rows$scale))),
      lkj_shapes = 1
    )
  }
  factors <- c(
    lapply(model$groupings, core_factor, priors, prefix, rows$scale),
    Map(smooth_factor, blocks$name, blocks$width, blocks$owner, USE.NAMES = FALSE)
  )
  scalars <- family_scalars(model$family, model$response)
  list(
    coefficients = ncol(basis$basis),
    threshold_means = as.double(rows$threshold_means),
    factors = factors,
    family = lapply(names(scalars), function(name) claim_scalar(priors, name, scalars[[name]])),
    other_priors = list(),
    chain = integer()
  )
}

# Completes the structure for the structured engine.
with_chain <- function(fit, design) {
  structure <- fit$structure
  structure$distribution <- paste(fit$family$family, fit$family$link, sep = "_")
  structure$other_priors <- fit$basis$other_priors
  structure$chain <- core_choose_chain(design, structure)
  crossed <- setdiff(seq_along(structure$factors), structure$chain + 1)
  effects <- sum(effect_counts(structure)[crossed])
  if (effects + structure$coefficients > most_globals) {
    names <- c(grouping_names(fit$groupings), smooth_blocks(fit$smooths)$name)[crossed]
    refuse(
      c(
        "There are too many crossed effects: {effects} for {.var {names}}.",
        i = "Beyond the largest factor and those it nests in, the limit is {most_globals} effects and coefficients."
      ),
      "too_large"
    )
  }
  structure
}

grouping_names <- function(groupings) vapply(groupings, `[[`, "", "name")

effect_counts <- function(structure) {
  vapply(structure$factors, function(factor) factor$levels * sum(factor$terms), 0)
}
