#' @importFrom generics tidy
#' @export
generics::tidy

#' @importFrom generics glance
#' @export
generics::glance

#' @importFrom generics augment
#' @export
generics::augment

#' A fit as data frames
#'
#' These follow broom.mixed. Estimates are posterior medians, and standard errors their scaled median
#' absolute deviations. Group effects have posterior means and sds, with normal intervals.
#'
#' @param x A fit of class `elbo_fit`, which for `augment()` is made by [vi_glm()].
#' @param effects A character vector: any of `"fixed"`, `"ran_pars"` and `"ran_vals"`.
#' @param conf.int `TRUE` or `FALSE`: whether to add central intervals.
#' @param conf.level A number between 0 and 1: the probability in those.
#' @param exponentiate `TRUE` or `FALSE`: whether to exponentiate the coefficients.
#' @param data A data frame of the fitted rows, or `NULL` for the model's variables.
#' @param newdata A data frame to predict for, or `NULL`.
#' @param ... Not used, or for `augment()` passed to [predict.elbo_glm()].
#' @return A tibble. `tidy()` has a row for each parameter, and `glance()` has one row. `augment()` adds to
#'   the data `.fitted`, `.resid` and `.fixed`, which leaves out the group effects, all on the response scale.
#' @examples
#' fit <- vi_glm(weight ~ Time + (Time | Chick), ChickWeight)
#' tidy(fit, conf.int = TRUE)
#' glance(fit)
#' @export
tidy.elbo_glm <- function(
  x,
  effects = c("fixed", "ran_pars"),
  conf.int = FALSE,
  conf.level = 0.95,
  exponentiate = FALSE,
  ...
) {
  check_argument(
    all(effects %in% c("fixed", "ran_pars", "ran_vals")),
    effects,
    'any of "fixed", "ran_pars" and "ran_vals"',
    "effects"
  )
  table <- tidy.elbo_fit(x, TRUE, conf.level, ...)
  fixed <- is_coefficient(table$term)
  table <- data.frame(
    effect = ifelse(fixed, "fixed", "ran_pars"),
    tidy_terms(x, table$term),
    level = NA_character_,
    table[-1]
  )
  table$term[fixed] <- names(fixef(x))
  if (check_flag(exponentiate)) {
    bounds <- c("estimate", "conf.low", "conf.high")
    table[fixed, bounds] <- exp(table[fixed, bounds])
    table$std.error[fixed] <- table$std.error[fixed] * table$estimate[fixed]
  }
  if ("ran_vals" %in% effects && length(x$groupings)) {
    values <- as.data.frame(ranef(x))
    ends <- values$condval + outer(values$condsd, qnorm(interval_bounds(conf.level)))
    table <- rbind(
      table,
      setNames(
        data.frame(
          "ran_vals",
          values$grpvar,
          values$term,
          values$grp,
          values$condval,
          values$condsd,
          ends
        ),
        names(table)
      )
    )
  }
  columns <- c(
    "effect",
    "group",
    if ("ran_vals" %in% effects) "level",
    "term",
    "estimate",
    "std.error",
    if (check_flag(conf.int)) c("conf.low", "conf.high")
  )
  as_tibble(table[table$effect %in% effects, columns])
}

# The `group` and `term` that broom.mixed would give to each draw's name.
tidy_terms <- function(fit, names) {
  table <- data.frame(group = NA_character_, term = names)
  for (name in grouping_names(fit$groupings)) {
    for (kind in c("sd", "cor")) {
      prefix <- sprintf("%s_%s__", kind, name)
      own <- startsWith(names, prefix)
      columns <- strsplit(substring(names[own], nchar(prefix) + 1), "__", fixed = TRUE)
      table$group[own] <- name
      table$term[own] <- vapply(
        columns,
        function(each) {
          paste0(kind, "__", paste(sub("^Intercept$", "(Intercept)", each), collapse = "."))
        },
        ""
      )
    }
  }
  table[names == "sigma", ] <- list("Residual", "sd__Observation")
  table
}

#' @rdname tidy.elbo_glm
#' @export
tidy.elbo_fit <- function(x, conf.int = FALSE, conf.level = 0.95, ...) {
  table <- parameter_table(x, check_probability(conf.level))
  table <- setNames(
    data.frame(rownames(table), table),
    c("term", "estimate", "std.error", "conf.low", "conf.high")
  )
  as_tibble(table[seq_len(if (check_flag(conf.int)) 5 else 3)])
}

#' @rdname tidy.elbo_glm
#' @export
glance.elbo_fit <- function(x, ...) {
  row <- list(algorithm = x$method$approx, pss = length(x$posterior$weights))
  if (inherits(x, "elbo_glm")) {
    row <- c(row, nobs = x$nobs, sigma = sigma(x))
  }
  as_tibble(list2DF(c(
    row,
    elbo = elbo(x),
    log_evidence = log_evidence(x),
    reliable = x$diagnostics$reliable
  )))
}

#' @rdname tidy.elbo_glm
#' @export
augment.elbo_glm <- function(x, data = NULL, newdata = NULL, ...) {
  table <- newdata %||% data %||% fitted_data(x)
  size <- if (is.null(newdata)) nrow(own_frame(x))
  padded <- is.null(newdata) && length(x$na.action) && nrow(table) == size + length(x$na.action)
  x$na.action <- if (padded) structure(x$na.action, class = "exclude")
  if (is.null(newdata) && !padded && nrow(table) != size) {
    refuse(
      "{.arg data} must have the {size} rows that were fitted. For other rows, use {.arg newdata}.",
      "bad_argument"
    )
  }
  unnamed <- function(values) if (is.matrix(values)) `rownames<-`(values, NULL) else unname(values)
  table$.fitted <- unnamed(predict(x, newdata, type = "response", ...))
  if (is.null(newdata) && is.null(x$response$categories)) {
    table$.resid <- naresid(x$na.action, observed_response(x)) - table$.fitted
  }
  table$.fixed <- unnamed(predict(x, newdata, type = "response", re.form = NA))
  as_tibble(table)
}

# It prints as a tibble wherever that package is loaded, which saves importing it.
as_tibble <- function(table) {
  structure(
    as.list(table),
    names = names(table),
    row.names = .set_row_names(nrow(table)),
    class = c("tbl_df", "tbl", "data.frame")
  )
}
