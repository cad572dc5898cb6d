# Users' priors: reading them, matching them to parameters, and writing them as the core takes them.

read_priors <- function(prior) {
  formulas <- if (inherits(prior, "formula")) list(prior) else prior
  ok <- is.null(formulas) ||
    (is.list(formulas) && all(vapply(formulas, rlang::is_formula, NA, lhs = TRUE)))
  check_argument(ok, prior, "a list of formulas, such as list(b ~ normal(0, 1))", "prior")
  targets <- vapply(
    formulas,
    function(each) if (is.call(each[[2]])) deparse1(each[[2]]) else as.character(each[[2]]),
    ""
  )
  if (anyDuplicated(targets)) {
    refuse("{.arg prior} gives {.var {targets[anyDuplicated(targets)]}} two priors.", "bad_prior")
  }
  setNames(lapply(formulas, read_prior), targets)
}

# Its `matched` and `table` grow as parameters ask for their priors.
prior_ledger <- function(given) list2env(list(given = given, matched = character(), table = list()))

# A prior is plain data: a distribution's `name`, its `parameters`, and the `truncation` asked for.
read_prior <- function(formula) {
  right <- formula[[3]]
  env <- environment(formula) %||% baseenv()
  if (call_name(right) == "lkj") {
    right[[1]] <- quote(lkj_corr)
  }
  blaming(function() formula, heading = "The prior", class = "bad_prior", {
    if (call_name(right) == "horseshoe") {
      return(eval(`[[<-`(right, 1, horseshoe_prior), env))
    }
    distribution <- eval(translate_distribution(right, character()), env)
    continuous <- !is.null(distribution$quantile) && !isTRUE(distribution$discrete)
    if (
      !(continuous || distribution$name %in% c("flat", "lkj_corr")) ||
        distribution_rows(distribution) > 1 ||
        distribution$ordered
    ) {
      mistake(
        "It must be a continuous distribution of one variable, with one number for each argument."
      )
    }
    support_of(distribution)
    prior <- list(
      name = distribution$name,
      parameters = as.double(unlist(distribution$values)),
      truncation = distribution[c("lower", "upper")]
    )
    bounds <- unlist(prior$truncation)
    c(
      prior,
      text = sprintf(
        "%s(%s)",
        prior$name,
        toString(c(signif(prior$parameters, 4), sprintf("%s = %s", names(bounds), bounds)))
      )
    )
  })
}

horseshoe_prior <- function(
  df = 1,
  scale_global = 1,
  df_global = 1,
  scale_slab = Inf,
  df_slab = 4
) {
  parameters <- c(
    df = df,
    scale_global = scale_global,
    df_global = df_global,
    scale_slab = scale_slab,
    df_slab = df_slab
  )
  if (
    !is.numeric(parameters) ||
      length(parameters) != 5 ||
      !isTRUE(all(parameters > 0) && all(is.finite(parameters[-4])))
  ) {
    mistake("Each argument of {.fn horseshoe} must be one positive number.")
  }
  list(
    name = "horseshoe",
    parameters = parameters,
    text = sprintf("horseshoe(%s)", toString(signif(parameters, 4)))
  )
}

as_distribution <- function(prior) {
  new_distribution(
    prior$name,
    as.list(prior$parameters),
    prior$truncation$lower,
    prior$truncation$upper
  )
}

# The user's prior for the first of `targets` that has one, or NULL.
find_prior <- function(priors, targets) priors$given[[intersect(targets, names(priors$given))[1]]]

# The same, and notes the outcome. `default` describes the prior that applies otherwise.
claim_prior <- function(priors, targets, default) {
  prior <- find_prior(priors, targets)
  correlation <- startsWith(targets[length(targets)], "cor")
  fits <- if (correlation) {
    prior$name == "lkj_corr"
  } else {
    prior$name != "lkj_corr" & (prior$name != "horseshoe" | startsWith(targets[1], "b"))
  }
  if (isFALSE(fits)) {
    refuse(
      c(
        "{.var {targets[1]}} can't have the prior {.code {prior$text}}.",
        i = "Correlations take {.fn lkj_corr}, and only coefficients take {.fn horseshoe}."
      ),
      "bad_prior"
    )
  }
  priors$matched <- c(priors$matched, targets)
  priors$table[[targets[1]]] <- c(
    prior = prior$text %||% default,
    source = if (is.null(prior)) "default" else "user"
  )
  prior
}

# The table that prior_summary() shows.
prior_table <- function(priors) {
  unmatched <- setdiff(names(priors$given), priors$matched)
  if (length(unmatched)) {
    known <- unique(priors$matched)
    refuse(
      c(
        "{.arg prior} names {.var {unmatched}}, which {?matches/match} nothing in the model.",
        i = "It can name {.or {.var {known}}}."
      ),
      "bad_prior"
    )
  }
  column <- function(name) vapply(priors$table, `[[`, "", name, USE.NAMES = FALSE)
  list2DF(list(
    parameter = names(priors$table) %||% character(),
    prior = column("prior"),
    source = column("source")
  ))
}

# The `prior` of a scale or a family parameter, as `family_scalar()` describes that, for the core. It is
# cut to the values that the parameter can have.
core_scalar_prior <- function(scalar, prior, name) {
  default <- is.null(prior)
  core <- if (default) {
    list(
      name = call_name(scalar$default),
      parameters = as.double(as.list(scalar$default)[-1]),
      unit = 1,
      power = 1,
      shift = -scalar$ends[1]
    )
  } else {
    list(
      name = prior$name,
      parameters = prior$parameters,
      unit = scalar$unit,
      power = scalar$power,
      shift = 0
    )
  }
  if (default) {
    # Only the half Student-t is cut.
    ends <- scalar$ends
    core$log_mass <- if (core$name == "student_t") log(0.5) else 0
    core$truncation <- list(lower = if (core$name == "student_t") 0)
    start <- scalar$start
  } else {
    possible <- range(scalar$unit * scalar$ends^scalar$power)
    kept <- unlist(support_of(as_distribution(prior)))
    kept <- c(max(kept[1], possible[1]), min(kept[2], possible[2]))
    if (kept[1] >= kept[2]) {
      refuse("{.var {name}} can't take any value that {.code {prior$text}} allows.", "bad_prior")
    }
    core$truncation <- list(lower = kept[1], upper = kept[2])
    proper <- core$name != "flat"
    core$log_mass <- if (proper) log_kept_mass(as_distribution(core)) else 0
    ends <- range((kept / scalar$unit)^(1 / scalar$power))
    likely <- if (proper) {
      range(core_value(core, distribution_quantile(as_distribution(core), c(0.05, 0.95))))
    } else {
      ends + c(1e-2, -1e-2) * min(1, diff(ends))
    }
    start <- min(max(scalar$start, likely[1]), likely[2])
  }
  c(core, lower = ends[1], upper = ends[2], start = unconstrained(start, ends))
}

# The value for which a prior's own quantity is `x`.
core_value <- function(core, x) ((x - core$shift) / core$unit)^(1 / core$power)

scale_scalar <- function(unit) {
  family_scalar(
    call("student_t", 3, 0, prior_scale),
    sprintf("student_t(3, 0, %s, lower = 0)", signif(prior_scale * unit, 3)),
    0.5,
    unit
  )
}

claim_scalar <- function(priors, targets, scalar) {
  core_scalar_prior(scalar, claim_prior(priors, targets, scalar$text), targets[1])
}

# A grouping's sizes and priors.
core_factor <- function(grouping, priors, prefix, scale) {
  classes <- function(class) c(paste0(class, "_", grouping$name), class)
  names <- sprintf("sd_%s__%s", grouping$name, draw_label(grouping$columns, prefix))
  units <- scale * diag(grouping$to_original)
  list(
    levels = length(grouping$levels),
    terms = grouping$widths,
    scales = Map(
      function(name, unit) claim_scalar(priors, c(name, classes("sd")), scale_scalar(unit)),
      names,
      units,
      USE.NAMES = FALSE
    ),
    lkj_shapes = vapply(
      grouping$widths,
      function(width) {
        (if (width > 1) claim_prior(priors, classes("cor"), "lkj_corr(1)"))$parameters %||% 1
      },
      0
    )
  )
}

# Centring a term's slopes changes what its intercept's scale and its correlations mean, so it is not
# done where a user has a prior for those as reported.
may_centre <- function(priors, name) {
  targets <- names(priors$given) %||% character()
  own <- startsWith(targets, sprintf("sd_%s__", name)) & endsWith(targets, "Intercept")
  !any(own | targets %in% c("sd", "cor", paste0(c("sd_", "cor_"), name)))
}

#' The priors of a regression
#'
#' `prior_summary()` lists the prior of each parameter. `prior_predict()` simulates responses from the
#' priors alone, to show what they imply. It follows [set.seed()].
#'
#' @param object A fit made by [vi_glm()].
#' @param newdata A data frame, or `NULL` for the fitted rows.
#' @param ndraws A whole number: how many draws to make.
#' @param ... Not used.
#' @return `prior_summary()` returns a data frame of each `parameter`, its `prior`, and that prior's
#'   `source`. The default priors of the coefficients are joint, and it shows their marginals.
#'   `prior_predict()` returns a matrix, as [posterior_predict()] does.
#' @examples
#' fit <- vi_glm(weight ~ Time + (1 | Chick), ChickWeight, prior = list(b ~ normal(0, 10)))
#' prior_summary(fit)
#' quantile(prior_predict(fit, ndraws = 100))
#' @export
prior_summary <- function(object, ...) UseMethod("prior_summary")

#' @rdname prior_summary
#' @export
prior_summary.elbo_glm <- function(object, ...) object$priors
