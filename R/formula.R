# Splits an lme4-style formula into the terms of its fixed part, and lists of group terms and smooths.
parse_formula <- function(formula, data) {
  parts <- split_bars(formula[[3]])
  fixed <- formula
  fixed[[3]] <- parts$fixed %||% 1
  if ("." %in% all.vars(fixed)) {
    if (is.null(data)) refuse("A {.code .} in the formula needs {.arg data}.", "bad_formula")
  }
  # Simplifying drops the variables that the formula only subtracts.
  fixed <- read_terms(formula(read_terms(fixed, data = data, simplify = TRUE)))
  if (any(vapply(term_variables(fixed), is_smooth, NA))) {
    refuse(
      c(
        "A smooth must be added on its own.",
        i = "For an interaction, write {.code s(x, by = f)} or {.code t2(x, z)}."
      ),
      "bad_formula"
    )
  }
  if (attr(fixed, "response") && length(labels(fixed)) && any(attr(fixed, "factors")[1, ] > 0)) {
    refuse(
      "{.var {deparse1(fixed[[2]])}} is the response, so it can't also be a predictor.",
      "bad_formula"
    )
  }
  for (offset in term_variables(fixed)[attr(fixed, "offset")]) {
    if (length(offset) != 2) {
      refuse(
        "{.code {deparse1(offset)}} must have one argument, as in {.code offset(log(hours))}.",
        "bad_formula"
      )
    }
  }
  list(
    fixed = fixed,
    bars = parse_bars(parts$bars, environment(formula)),
    smooths = lapply(parts$smooths, parse_smooth, environment(formula))
  )
}

as_two_sided_formula <- function(formula, env) {
  if (rlang::is_string(formula)) {
    formula <- tryCatch(str2lang(formula), error = function(e) formula)
  }
  if (is.data.frame(formula)) {
    refuse(
      c(
        "{.arg formula} must be a formula, not a data frame.",
        i = "In a pipe, write {.code data = _}."
      ),
      "bad_argument"
    )
  }
  check_argument(
    rlang::is_formula(formula, lhs = TRUE),
    formula,
    "a formula such as y ~ x + (1 | group)",
    "formula"
  )
  as.formula(formula, env = env)
}

is_bar <- function(expr) rlang::is_call(expr, c("|", "||"))

# Formula operators are searched for a bar; a function's arguments, as in I(a | b), are not.
has_bar <- function(expr) {
  is_bar(expr) ||
    (rlang::is_call(expr, c("(", "+", "-", "*", ":", "/", "^", "%in%")) &&
      any(vapply(as.list(expr)[-1], has_bar, NA)))
}

refuse_covariance_structure <- function(term) {
  if (
    call_name(term) %in%
      c("diag", "cs", "us", "ar1", "toep", "ou", "rr") &&
      length(term) > 1 &&
      is_bar(term[[2]])
  ) {
    refuse(
      c(
        "{.code {deparse1(term)}} is not supported.",
        i = "Write {.code (x | group)} for correlated effects, or {.code (x || group)} for independent ones."
      ),
      "bad_formula"
    )
  }
}

# A sum is a left-deep tree as deep as it has terms, so it is walked by a loop, not by recursion.
split_bars <- function(expr) {
  signed <- list()
  while (rlang::is_call(expr, c("+", "-"), n = 2)) {
    signed <- c(list(expr[-2]), signed)
    expr <- expr[[2]]
  }
  fixed <- NULL
  bars <- smooths <- list()
  for (item in c(list(call("+", expr)), signed)) {
    term <- item[[2]]
    added <- rlang::is_call(item, "+")
    if (added && is_bar(term)) {
      bars <- c(bars, term)
      next
    }
    if (added && is_smooth(term)) {
      smooths <- c(smooths, term)
      next
    }
    refuse_covariance_structure(term)
    if (has_bar(term)) {
      if (!added || !rlang::is_call(term, "(")) {
        refuse(
          "Add each group term on its own, as in {.code + (x | group)}, not as {.code {deparse1(item)}}.",
          "bad_formula"
        )
      }
      inner <- split_bars(term[[2]])
      bars <- c(bars, inner$bars)
      smooths <- c(smooths, inner$smooths)
      term <- inner$fixed
      if (is.null(term)) next
    }
    fixed <- if (is.null(fixed) && added) term else as.call(list(item[[1]], fixed %||% 1, term))
  }
  list(fixed = fixed, bars = bars, smooths = smooths)
}

# One group term for each grouping that a bar names: (x | a/b) is (x | a) and (x | a:b).
parse_bars <- function(bars, env) {
  unlist(
    recursive = FALSE,
    lapply(bars, function(bar) {
      groupings <- one_sided_terms(bar[[3]], env)
      if (has_bar(bar[[2]]) || has_bar(bar[[3]]) || !length(labels(groupings))) {
        refuse(
          "{.code ({deparse1(bar)})} is not a group term such as {.code (x | group)}.",
          "bad_formula"
        )
      }
      effects <- one_sided_terms(bar[[2]], env)
      if (!is.null(attr(effects, "offset"))) {
        refuse("An offset belongs outside the group term {.code ({deparse1(bar)})}.", "bad_formula")
      }
      lapply(seq_along(labels(groupings)), function(j) {
        variables <- term_variables(groupings)[attr(groupings, "factors")[, j] > 0]
        list(
          name = paste(vapply(variables, variable_name, ""), collapse = ":"),
          variables = variables,
          effects = effects,
          correlated = rlang::is_call(bar, "|")
        )
      })
    })
  )
}

# As terms(), but what R can't read, or reads only with a warning, is quoted back.
read_terms <- function(formula, ...) {
  unreadable <- function(condition) {
    refuse(
      c(
        "{.code {strtrim(deparse1(formula), 200)}} is not a valid model formula.",
        x = "{conditionMessage(condition)}",
        i = "Its terms must be columns or calls. Put any arithmetic inside {.fn I}."
      ),
      "bad_formula"
    )
  }
  force(formula)
  tryCatch(terms(formula, ...), error = unreadable, warning = unreadable)
}

one_sided_terms <- function(expr, env) read_terms(as.formula(call("~", expr), env = env))

term_variables <- function(terms) as.list(attr(terms, "variables"))[-1]

# The name that model.frame() gives to a variable's column.
variable_name <- function(expr) {
  paste(deparse(expr, width.cutoff = 500, backtick = !is.symbol(expr)), collapse = " ")
}

sum_of <- function(exprs) Reduce(function(a, b) call("+", a, b), exprs, 1)

# A copy of `env` with only the `wanted` names, so that a saved fit does not carry its caller's frame.
slim_environment <- function(wanted, env, functions_only = FALSE) {
  top <- topenv(env)
  slim <- new.env(parent = top)
  while (!identical(env, top) && !identical(env, emptyenv())) {
    found <- intersect(wanted, names(env))
    if (functions_only) {
      found <- Filter(function(name) is.function(tryCatch(env[[name]], error = identity)), found)
    }
    list2env(mget(found, env), slim)
    wanted <- setdiff(wanted, found)
    env <- parent.env(env)
  }
  slim
}
