# The functions that a model may apply to parameters. R itself evaluates any call that holds only data.

unary <- function(name) {
  force(name)
  function(x) core_apply(name, list(x))
}

binary <- function(name) {
  force(name)
  function(e1, e2) core_apply(name, list(e1, e2))
}

signed <- function(name) {
  force(name)
  function(e1, e2 = NULL) core_apply(name, if (missing(e2)) list(0, e1) else list(e1, e2))
}

# An infinite factor leaves a parameter no gradient, even where the density stays finite.
finite_factors <- function(x, y) {
  constant <- if (is_traced(x)) {
    y
  } else if (is_traced(y)) {
    x
  }
  if (is.double(constant) && any(is.infinite(constant))) {
    mistake("It multiplies a parameter by infinity.")
  }
  list(x, y)
}

mover <- function(move) {
  force(move)
  function(x, ...) rearranged(move, list(x), ...)
}

# A step in a continuous parameter has no gradient that could show it, so only discrete ones compare.
is_less <- function(e1, e2) {
  if (core_is_continuous(e1) || core_is_continuous(e2)) {
    mistake(
      "It compares a continuous parameter. Comparisons may hold only data and discrete parameters."
    )
  }
  if_negative(elementwise("-", e1, e2), 1, 0)
}

chosen <- function(test, yes, no) {
  if (is_traced(test)) {
    return(if_negative(-differs(test, 0), yes, no))
  }
  if (!all(c(length(yes), length(no)) %in% c(1, length(test)))) {
    mistake(
      "In {.fn ifelse}, the test has length {length(test)} and the values have {length(yes)} and {length(no)}."
    )
  }
  # A missing value does no harm where it is not chosen.
  known <- function(x, used) if (is_traced(x) || length(x) == 1) x else replace(x, !used, 0)
  if_negative(-test, known(yes, test), known(no, !test))
}

differs <- function(e1, e2) is_less(e1, e2) + is_less(e2, e1)

distribution_function <- function(name) {
  force(name)
  function(q, location, scale, lower.tail, log.p) {
    z <- elementwise("/", elementwise("-", q, location), scale)
    p <- elementwise(name, if (holds(lower.tail)) z else -z)
    if (holds(log.p)) log(p) else p
  }
}

r_density <- function(name, log, x, ...) {
  density <- log_density(new_distribution(name, list(...)), x, guard = TRUE)
  if (holds(log)) density else exp(density)
}

r_probability <- function(name, lower.tail, log.p, q, ...) {
  upper <- if (holds(lower.tail)) q
  probability <- core_log_probability(name, list(...), if (is.null(upper)) q, upper)
  if (holds(log.p)) probability else exp(probability)
}

language <- list(
  `(` = function(x) x,
  `+` = signed("+"),
  `-` = signed("-"),
  `*` = function(e1, e2) core_apply("*", finite_factors(e1, e2)),
  `/` = binary("/"),
  `^` = binary("^"),
  `<` = is_less,
  `>` = function(e1, e2) is_less(e2, e1),
  `<=` = function(e1, e2) 1 - is_less(e2, e1),
  `>=` = function(e1, e2) 1 - is_less(e1, e2),
  `!=` = differs,
  `==` = function(e1, e2) 1 - differs(e1, e2),
  `!` = function(x) 1 - differs(x, 0),
  `&` = function(e1, e2) differs(e1, 0) * differs(e2, 0),
  `|` = function(e1, e2) differs(differs(e1, 0) + differs(e2, 0), 0),
  `if` = function(test, yes, no = NULL) if (holds(test)) yes else no,
  ifelse = chosen,
  `[` = function(x, ...) pick(x, ...),
  `[[` = function(x, ...) pick(x, ...),

  exp = unary("exp"),
  log = function(x, base = NULL) if (missing(base)) elementwise("log", x) else log(x) / log(base),
  log1p = unary("log1p"),
  log2 = function(x) log(x, 2),
  log10 = function(x) log(x, 10),
  expm1 = function(x) exp(x) - 1,
  sqrt = unary("sqrt"),
  abs = unary("abs"),
  tanh = function(x) 2 * elementwise("plogis", 2 * x) - 1,
  lgamma = unary("lgamma"),
  pmax = function(x, y) if_negative(elementwise("-", x, y), y, x),
  pmin = function(x, y) if_negative(elementwise("-", x, y), x, y),
  plogis = function(q, location = 0, scale = 1, lower.tail = TRUE, log.p = FALSE) {
    distribution_function("plogis")(q, location, scale, lower.tail, log.p)
  },
  pnorm = function(q, mean = 0, sd = 1, lower.tail = TRUE, log.p = FALSE) {
    distribution_function("pnorm")(q, mean, sd, lower.tail, log.p)
  },
  pexp = function(q, rate = 1, lower.tail = TRUE, log.p = FALSE) {
    r_probability("exponential", lower.tail, log.p, q, rate)
  },
  pweibull = function(q, shape, scale = 1, lower.tail = TRUE, log.p = FALSE) {
    r_probability("weibull", lower.tail, log.p, q, shape, scale)
  },
  plnorm = function(q, meanlog = 0, sdlog = 1, lower.tail = TRUE, log.p = FALSE) {
    r_probability("lognormal", lower.tail, log.p, q, meanlog, sdlog)
  },
  pgamma = function(q, shape, rate = 1, lower.tail = TRUE, log.p = FALSE) {
    r_probability("gamma", lower.tail, log.p, q, shape, rate)
  },
  qlogis = function(p) log(p) - elementwise("log1m", p),

  sum = function(...) total(joined(list(...))),
  mean = function(x) total(x) / length(x),
  cumsum = function(x) {
    if (is_traced(x)) core_matrix_operation("cumsum", list(x), c(length(x), 1, 1)) else cumsum(x)
  },
  diff = function(x) x[-1] - x[-length(x)],
  log_sum_exp = function(...) {
    core_reduce_rows(if (...length() == 1) ..1 else joined(list(...)), 1, TRUE)
  },
  rowSums = function(x) row_sums(x),
  colSums = function(x) row_sums(if (is.matrix(x)) t(x)),

  c = function(...) rearranged(c, Filter(length, list(...))),
  cbind = function(...) bound(cbind, nrow, list(...)),
  rbind = function(...) bound(rbind, ncol, list(...)),
  rep = mover(rep),
  rev = mover(rev),
  matrix = function(data, ...) rearranged(matrix, list(data), ...),
  t = mover(t),
  drop = mover(drop),
  as.vector = mover(as.vector),
  as.numeric = mover(as.vector),

  `%*%` = function(x, y) matrix_product(x, y),
  diag = function(x, ...) diagonal(x, ...),
  outer = function(X, Y, FUN = "*") outer_product(X, Y, FUN),
  chol = function(x) t(lower_factor(x)),
  solve = function(a, b = diag(NROW(a))) solved(a, b),

  dnorm = function(x, mean = 0, sd = 1, log = FALSE) r_density("normal", log, x, mean, sd),
  dt = function(x, df, log = FALSE) r_density("student_t", log, x, df, 0, 1),
  dcauchy = function(x, location = 0, scale = 1, log = FALSE) {
    r_density("cauchy", log, x, location, scale)
  },
  dlogis = function(x, location = 0, scale = 1, log = FALSE) {
    r_density("logistic", log, x, location, scale)
  },
  dlnorm = function(x, meanlog = 0, sdlog = 1, log = FALSE) {
    r_density("lognormal", log, x, meanlog, sdlog)
  },
  dexp = function(x, rate = 1, log = FALSE) r_density("exponential", log, x, rate),
  dgamma = function(x, shape, rate = 1 / scale, scale = 1, log = FALSE) {
    r_density("gamma", log, x, shape, rate)
  },
  dweibull = function(x, shape, scale = 1, log = FALSE) r_density("weibull", log, x, shape, scale),
  dbeta = function(x, shape1, shape2, log = FALSE) r_density("beta", log, x, shape1, shape2),
  dunif = function(x, min = 0, max = 1, log = FALSE) r_density("uniform", log, x, min, max),
  dbinom = function(x, size, prob, log = FALSE) r_density("binomial", log, x, size, prob),
  dpois = function(x, lambda, log = FALSE) r_density("poisson", log, x, lambda),
  dnbinom = function(x, size, prob = NULL, mu = size * (1 - prob) / prob, log = FALSE) {
    if (missing(prob) == missing(mu)) {
      mistake("{.fn dnbinom} takes one of {.arg prob} and {.arg mu}.")
    }
    r_density("neg_binomial_2", log, x, mu, size)
  }
)

# These give data even when they are applied to a parameter.
shape_functions <- c("length", "nrow", "ncol", "NROW", "NCOL", "dim", "seq_along")

# Whether the value of `expr` depends on any of the `unknowns`.
depends_on <- function(expr, unknowns) {
  if (!is.call(expr)) {
    return(is.name(expr) && as.character(expr) %in% unknowns)
  }
  if (!any(all.vars(expr) %in% unknowns)) {
    return(FALSE)
  }
  if (!any(all.names(expr) %in% c(shape_functions, "$", "function"))) {
    return(TRUE)
  }
  head <- call_name(expr)
  if (head %in% c("$", "function")) {
    return(any(variables_read(expr) %in% unknowns))
  }
  !head %in% shape_functions && any(vapply(as.list(expr)[-1], depends_on, NA, unknowns))
}

# The name of a call's function, less any package.
call_name <- function(expr) {
  head <- if (is.call(expr)) expr[[1]]
  if (rlang::is_call(head, "::")) {
    head <- head[[3]]
  }
  if (is.name(head)) as.character(head) else ""
}

# Puts the language's function in place of R's in each call that depends on one of the `unknowns`.
translate <- function(expr, unknowns) {
  if (!is.call(expr) || !any(all.vars(expr) %in% unknowns)) {
    return(expr)
  }
  name <- call_name(expr)
  if (!depends_on(expr, unknowns)) {
    return(
      if (name %in% c("$", "function")) {
        expr
      } else {
        as.call(c(expr[[1]], translate_arguments(expr, unknowns)))
      }
    )
  }
  if (is.null(language[[name]])) {
    mistake(c(
      "{.fn {deparse1(expr[[1]])}} can't be applied to a parameter.",
      i = "See {.code ?elbo_language} for the functions that can."
    ))
  }
  arguments <- translate_arguments(expr, unknowns)
  check_signature(name, arguments)
  as.call(c(language[[name]], arguments))
}

is_empty_argument <- function(argument) identical(argument, rlang::missing_arg())

# An empty index becomes TRUE, which picks the same elements. Any other empty argument takes its default.
translate_arguments <- function(expr, unknowns) {
  indexes <- call_name(expr) %in% c("[", "[[")
  lapply(as.list(expr)[-1], function(argument) {
    if (indexes && is_empty_argument(argument)) TRUE else translate(argument, unknowns)
  })
}

# The language's functions take fewer arguments than R's, so a call that R would take may not fit.
check_signature <- function(name, arguments) {
  formals <- formals(language[[name]])
  needed <- setdiff(names(Filter(is_empty_argument, formals)), "...")
  matched <- tryCatch(
    as.list(match.call(language[[name]], as.call(c(as.name(name), arguments)))),
    error = function(error) NULL
  )
  if (is.null(matched) || !all(needed %in% names(matched))) {
    mistake("Applied to a parameter, {.fn {name}} takes {.arg {names(formals)}}.")
  }
  if (any(vapply(matched, is_empty_argument, NA))) {
    mistake("{.fn {name}} has an empty argument. Leave it out, and name those that follow.")
  }
}
