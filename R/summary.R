#' Summarise a fit
#'
#' Posterior medians, spreads and credible intervals of every parameter but the group effects, for
#' which see [ranef.elbo_glm()]. Medians are shown because some means, such as that of `shape`, need
#' not exist. `mad_sd` is the median absolute deviation, scaled to equal the sd of a normal
#' posterior. The same fit always gives the same summary.
#'
#' @param object,x A fit of class `elbo_fit`, or for `print()` also its summary.
#' @param level A number between 0 and 1: the probability in each central interval.
#' @param digits A whole number: the significant digits of the smallest spread in each table.
#' @param ... Not used.
#' @return A list of class `summary.elbo_fit`. Its `parameters` is a matrix with a row for each
#'   parameter, named as in the [draws][as_draws.elbo_fit()].
#' @examples
#' fit <- vi_glm(weight ~ Time + (Time | Chick), ChickWeight)
#' summary(fit, level = 0.9)
#' summary(fit)$parameters["b_Time", ]
#' @export
summary.elbo_fit <- function(object, level = 0.95, ...) {
  check_no_dots(...)
  parameters <- parameter_table(object, check_probability(level))
  structure(
    list(
      description = describe(object),
      parameters = parameters,
      tables = parameter_groups(object, rownames(parameters))$table,
      diagnostics = object$diagnostics
    ),
    class = "summary.elbo_fit"
  )
}

# A named character vector of the lines that head a summary.
describe <- function(fit) UseMethod("describe")

interval_bounds <- function(level) c(1 - level, 1 + level) / 2

parameter_table <- function(fit, level = 0.95) {
  draws <- parameter_draws(fit, fit$posterior)
  bounds <- interval_bounds(level)
  table <- core_summaries(draws, fit$posterior$weights, bounds, engine_settings(fit$control))
  dimnames(table) <- list(
    colnames(draws),
    c("median", "mad_sd", paste0(signif(100 * bounds, 6), "%"))
  )
  table
}

in_order <- function(x) factor(x, unique(x))

# Which variables to show by default: of an array with over 30 elements, only the first 10.
is_shown <- function(names) {
  array <- sub("\\[.*", "", names)
  place <- seq_along(names) - match(array, array)
  place < 10 | tabulate(match(array, array))[match(array, array)] <= 30
}

#' @rdname summary.elbo_fit
#' @export
print.summary.elbo_fit <- function(x, digits = 2, ...) {
  cat(sprintf("%s %s\n", format(paste0(names(x$description), ":")), x$description), sep = "")
  for (title in names(Filter(length, x$findings))) {
    cat("\n", title, ":\n", sep = "")
    print(x$findings[[title]], row.names = FALSE, right = FALSE)
  }
  shown <- is_shown(rownames(x$parameters))
  rows <- split(which(shown), in_order(x$tables[shown]))
  for (kind in names(rows)) {
    cat("\n", kind, ":\n", sep = "")
    print(
      format_estimates(x$parameters[rows[[kind]], , drop = FALSE], digits),
      quote = FALSE,
      right = TRUE
    )
  }
  if (!all(shown)) {
    cat(sprintf("\n%s more elements are in summary(fit)$parameters.\n", big(sum(!shown))))
  }
  diagnostics <- x$diagnostics
  cat(sprintf("\nELBO %.2f, log evidence %.2f.\n", diagnostics$elbo, diagnostics$log_evidence))
  verdict <- if (diagnostics$reliable) {
    "The fit converged and passed its checks."
  } else {
    c("NOT RELIABLE", diagnostics$problem)
  }
  writeLines(strwrap(verdict))
  invisible(x)
}

#' @rdname summary.elbo_fit
#' @export
print.elbo_fit <- function(x, digits = 2, ...) {
  print(summary(x), digits = digits)
  invisible(x)
}

# A table shares its decimals, unless its rows are on scales too far apart for that.
format_estimates <- function(table, digits) {
  # A discrete or constant variable may have no spread.
  decimals <- ifelse(
    is.finite(log(table[, "mad_sd"])),
    pmax(0, digits - 1 - floor(log10(table[, "mad_sd"]))),
    digits
  )
  if (diff(range(decimals)) <= 3) {
    decimals <- max(decimals)
  }
  fixed <- sprintf("%.*f", as.integer(pmin(decimals, 12)), table)
  array(
    ifelse(nchar(fixed) > 11 | decimals > 8, sprintf("%.*e", as.integer(digits + 1), table), fixed),
    dim(table),
    dimnames(table)
  )
}
