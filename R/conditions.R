# Users' text reaches these templates only as interpolated values, so it is never read as markup.
refuse <- function(message, class, .envir = parent.frame()) {
  cli::cli_abort(
    message,
    class = c(paste0("elbo_", class), "elbo_error"),
    call = NULL,
    .envir = .envir
  )
}

caution <- function(message, class, .envir = parent.frame()) {
  cli::cli_warn(message, class = c(paste0("elbo_", class), "elbo_warning"), .envir = .envir)
}

check_argument <- function(ok, value, wanted, name) {
  if (!isTRUE(ok)) {
    given <- strtrim(deparse1(if (is.character(value)) as.vector(value) else value, nlines = 1), 40)
    refuse("{.arg {name}} must be {wanted}, not {.code {given}}.", "bad_argument")
  }
  value
}

big <- function(n) format(n, big.mark = ",", trim = TRUE, scientific = FALSE)

is_number <- function(value) is.numeric(value) && length(value) == 1 && is.finite(value)

check_count <- function(value, name = deparse(substitute(value))) {
  ok <- is_number(value) && value >= 1 && value <= .Machine$integer.max && value == round(value)
  as.integer(check_argument(ok, value, "a whole number of at least 1", name))
}

check_flag <- function(value, name = deparse(substitute(value))) {
  check_argument(isTRUE(value) || isFALSE(value), value, "TRUE or FALSE", name)
}

check_probability <- function(value, name = deparse(substitute(value))) {
  check_argument(
    is_number(value) && value > 0 && value < 1,
    value,
    "a number between 0 and 1",
    name
  )
}

# As match.arg(), but the error names the argument and has a class.
check_choice <- function(value, choices, name = deparse(substitute(value))) {
  if (identical(value, choices)) {
    return(choices[1])
  }
  found <- if (is.character(value) && length(value) == 1) pmatch(value, choices) else NA
  check_argument(!is.na(found), value, paste("one of", toString(dQuote(choices, FALSE))), name)
  choices[found]
}

check_no_dots <- function(...) {
  if (...length() > 0) {
    given <- rlang::names2(rlang::enquos(...))
    given[given == ""] <- "(unnamed)"
    refuse("Unknown argument{?s}: {.arg {given}}.", "bad_argument")
  }
}

# Stops at the first element of `values` for which `bad` is true, and names its column and row.
check_values <- function(values, bad, column, wanted, rows) {
  if (!any(bad)) {
    return(invisible())
  }
  first <- which(bad)[1]
  value <- format(values[first], digits = 15)
  row <- rows()[(first - 1) %% NROW(values) + 1]
  refuse(
    c(
      "{.var {column}} must hold {wanted}, but row {row} has {value}.",
      i = if (sum(bad) > 1) "{sum(bad) - 1} more value{?s} {?has/have} the same fault."
    ),
    "bad_data"
  )
}
