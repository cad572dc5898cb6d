# A regression's model is made in two steps. Its outline needs only rows that show each level. Its priors
# need only the totals of regression-rows.R.

# Adds to `given` the recipes of its columns and groups. `members` is a frame of the grouping variables.
outline_model <- function(given, frame, response, members, smooths = list()) {
  fixed <- given$parsed$fixed
  # Thresholds take the intercept's place, so an ordinal model always has its column.
  if (is_ordinal(given)) {
    attr(fixed, "intercept") <- 1L
  }
  model <- given
  model$recipe <- make_recipe(fixed, frame, check_contrasts(given$contrasts, frame))
  model$smooths <- lapply(smooths, function(smooth) smooth[names(smooth) != "fitted"])
  model$columns <- c(model$recipe$names, unpenalised_names(smooths))
  model$response <- response[intersect(names(response), c("categories", "failure", "success"))]
  model$groupings <- make_groupings(given$parsed$bars, frame, members)
  check_columns(model$columns)
  model
}

complete_model <- function(model, totals) {
  model$nobs <- totals$columns$size
  if (isTRUE(family_rules(model$family)$precision_weights)) {
    # They are scaled to mean one, so that their units do not matter to the priors.
    model$response$weight_unit <- total_weight(totals$columns) / model$nobs
    for (part in c("columns", "scalars")) {
      totals[[part]]$triangle <- totals[[part]]$triangle / sqrt(model$response$weight_unit)
    }
  }
  priors <- prior_ledger(model$prior)
  prefixes <- if (is_categorical(model)) paste0(model$response$categories[-1], "_") else list(NULL)
  has_prior <- function(targets) !is.null(find_prior(priors, targets))
  own <- model$columns != "(Intercept)"
  for (prefix in prefixes) {
    own <- own & vapply(coefficient_targets(model, prefix), has_prior, NA)
  }
  check_rows(sum(!own), totals$columns)
  basis <- default_basis(totals$columns, own)
  mention_dropped(model$columns[-c(basis$kept, which(own), length(own) + 1)])
  model$response <- c(model$response, response_scaling(model, totals, !is.null(basis$constant)))
  model$groupings <- with_standard_columns(model$groupings, totals$scalars, priors)
  mention_unidentified(model)

  means <- column_moments(totals$columns)$mean
  components <- Map(
    function(prefix, centre) {
      basis <- with_coefficient_priors(basis, model, priors, prefix, centre, means)
      list(prefix = prefix, basis = basis, structure = core_structure(model, basis, priors, prefix))
    },
    prefixes,
    model$response$centre,
    USE.NAMES = FALSE
  )
  model[c("basis", "structure")] <- components[[1]][c("basis", "structure")]
  model$components <- if (is_categorical(model)) components
  model$priors <- prior_table(priors)
  model
}

# A `partial` fit's frame is only a sample of its rows.
as_regression <- function(model, frame, partial = FALSE) {
  structure(
    c(model, list(frame = frame, partial = partial, na.action = attr(frame, "na.action"))),
    class = c("elbo_glm", "elbo_fit")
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
  for (name in names(contrasts)) {
    unusable <- function(condition) {
      refuse(
        c(
          "The {.arg contrasts} of {.var {name}} can't be used.",
          x = "{conditionMessage(condition)}"
        ),
        "bad_argument"
      )
    }
    tryCatch(
      model.matrix(~x, list2DF(list(x = frame[[name]])), list(x = contrasts[[name]])),
      error = unusable,
      warning = unusable
    )
  }
  contrasts
}

# Only the `columns` that have no prior of their own need rows.
check_rows <- function(columns, sums) {
  size <- sums$size
  if (size < 2 || columns > size || (columns == size && total_weight(sums) < size + 1 - 1e-6)) {
    refuse(
      c(
        "The model has {columns} column{?s} but only {size} row{?s}, which is too few for the default prior.",
        i = "Give them a {.arg prior} such as {.code b ~ horseshoe()}, or choose among them with {.fn vi_select}."
      ),
      "too_few_rows"
    )
  }
}

check_columns <- function(names) {
  if (length(names) > most_globals) {
    refuse(
      c(
        "The model has {length(names)} columns, and the limit is {most_globals}.",
        i = "Write a factor with many levels as {.code (1 | factor)}, or choose among columns with {.fn vi_select}."
      ),
      "too_large"
    )
  }
}

# The sizes and priors of everything that the core fits.
core_structure <- function(model, basis, priors, prefix) {
  scale <- model$response$scale
  blocks <- smooth_blocks(model$smooths)
  smooth_factor <- function(name, width, owner) {
    targets <- c(paste0("sds_", prefix, c(name, model$smooths[[owner]]$label)), "sds")
    list(
      levels = 1L,
      terms = width,
      scales = list(claim_scalar(priors, targets, scale_scalar(scale))),
      lkj_shapes = 1
    )
  }
  factors <- c(
    lapply(model$groupings, core_factor, priors, prefix, scale),
    Map(smooth_factor, blocks$name, blocks$width, blocks$owner, USE.NAMES = FALSE)
  )
  scalars <- family_scalars(model$family, model$response)
  list(
    coefficients = ncol(basis$basis),
    threshold_means = as.double(model$response$threshold_means),
    factors = factors,
    family = lapply(names(scalars), function(name) claim_scalar(priors, name, scalars[[name]])),
    other_priors = list(),
    chain = integer(),
    sparse = integer()
  )
}
