# The model language's distributions. Each is a list:
#
#   arguments   a function that has them, for matching
#   support     function(a): the lower and upper ends, given the arguments `a`
#   positive    the arguments that must be positive; `unit`, those between 0 and 1
#   discrete    whether its values are whole numbers
#   quantile    function(p, a), for simulation
#   random      function(n, a), where R's quantile function can be very slow
#
# The core has the densities of those with nothing more. The others bring their own `log_density`, and
# those of several variables also `event` (how many), `declare` and `simulate`.
describe_distribution <- function(
  arguments,
  quantile = NULL,
  ends = c(-Inf, Inf),
  support = function(a) as.list(ends),
  ...
) {
  formals <- c(rep(list(rlang::missing_arg()), length(arguments)), list(NULL, NULL, FALSE))
  names(formals) <- c(arguments, "lower", "upper", "ordered")
  list(
    names = arguments,
    arguments = as.function(c(formals, list(NULL))),
    support = support,
    quantile = quantile,
    ...
  )
}

location_scale <- function(standard_quantile, shapes = NULL) {
  describe_distribution(
    c(shapes, "mu", "sigma"),
    function(p, a) a$mu + a$sigma * do.call(standard_quantile, c(list(p), unname(a[shapes]))),
    positive = c(shapes, "sigma"),
    location_scale = TRUE
  )
}

on_positives <- function(arguments, quantile, positive = arguments, ...) {
  describe_distribution(arguments, quantile, c(0, Inf), positive = positive, ...)
}

distributions <- list(
  normal = location_scale(qnorm),
  student_t = location_scale(qt, "nu"),
  cauchy = location_scale(qcauchy),
  logistic = location_scale(qlogis),
  double_exponential = location_scale(function(p) sign(0.5 - p) * log(2 * pmin(p, 1 - p))),
  lognormal = on_positives(
    c("mu", "sigma"),
    function(p, a) qlnorm(p, a$mu, a$sigma),
    "sigma",
    open = TRUE
  ),
  exponential = on_positives("beta", function(p, a) qexp(p, a$beta)),
  gamma = on_positives(c("alpha", "beta"), function(p, a) qgamma(p, a$alpha, a$beta), open = TRUE),
  inv_gamma = on_positives(
    c("alpha", "beta"),
    function(p, a) 1 / qgamma(1 - p, a$alpha, a$beta),
    open = TRUE
  ),
  weibull = on_positives(
    c("alpha", "sigma"),
    function(p, a) qweibull(p, a$alpha, a$sigma),
    open = TRUE
  ),
  beta = describe_distribution(
    c("alpha", "beta"),
    function(p, a) qbeta(p, a$alpha, a$beta),
    0:1,
    positive = c("alpha", "beta"),
    open = TRUE
  ),
  uniform = describe_distribution(
    c("alpha", "beta"),
    function(p, a) qunif(p, a$alpha, a$beta),
    support = unname
  ),
  flat = describe_distribution(character(), log_density = function(x, a) rep(0, length(x))),

  bernoulli = describe_distribution(
    "theta",
    function(p, a) as.double(p > 1 - a$theta),
    0:1,
    unit = "theta",
    discrete = TRUE
  ),
  binomial = describe_distribution(
    c("N", "theta"),
    function(p, a) qbinom(p, a$N, a$theta),
    support = function(a) list(0, a$N),
    unit = "theta",
    discrete = TRUE
  ),
  poisson = on_positives("lambda", function(p, a) qpois(p, a$lambda), NULL, discrete = TRUE),
  neg_binomial_2 = on_positives(
    c("mu", "phi"),
    function(p, a) qnbinom(p, a$phi, mu = a$mu),
    random = function(n, a) rnbinom(n, a$phi, mu = a$mu),
    discrete = TRUE
  ),
  categorical = describe_distribution(
    "theta",
    support = function(a) list(1, row_width(a$theta)),
    discrete = TRUE,
    simplex = "theta",
    rows = function(a) row_count(a$theta),
    log_density = function(x, a) in_each_row(log(a$theta), x)
  ),
  ordered_logistic = describe_distribution(
    c("eta", "c"),
    support = function(a) list(1, length(a$c) + 1),
    discrete = TRUE,
    rows = function(a) length(a$eta),
    log_density = function(x, a) {
      # The outer bounds are far but finite, which keeps their arithmetic finite.
      bounds <- joined(list(-1e6, a$c, 1e6))
      core_log_density("ordered_logistic", list(x, a$eta, pick(bounds, x), pick(bounds, x + 1)))
    }
  ),

  dirichlet = describe_distribution(
    "alpha",
    positive = "alpha",
    event = function(a) row_width(a$alpha),
    rows = function(a) row_count(a$alpha),
    log_density = function(x, a) dirichlet_log_density(x, a),
    declare = function(...) declare_simplex(...),
    simulate = function(rows, a) {
      proportions(matrix(rgamma(rows * row_width(a$alpha), as_rows(a$alpha, rows)), rows), 1)
    }
  ),
  multi_normal = describe_distribution(
    c("mu", "Sigma"),
    event = function(a) square_size(a$Sigma),
    rows = function(a) row_count(a$mu),
    log_density = function(x, a) multi_normal_log_density(x, a),
    declare = function(...) declare_multi_normal(...),
    simulate = function(rows, a) {
      size <- NROW(a$Sigma)
      as_rows(a$mu, rows, size) + matrix(rnorm(rows * size), rows) %*% chol(a$Sigma)
    }
  ),
  lkj_corr = describe_distribution("eta", positive = "eta", declare = function(...) {
    declare_correlations(...)
  })
)

# A vector, or a one-column matrix, is one row that all rows share.
row_width <- function(x) if (NCOL(x) == 1) length(x) else ncol(x)
row_count <- function(x) if (NCOL(x) == 1) 1 else nrow(x)

as_rows <- function(x, rows, width = row_width(x)) {
  if (!row_width(x) %in% c(1, width) || !row_count(x) %in% c(1, rows)) {
    mistake("An argument of {shape_text(x)} does not match {rows} row{?s} of {width}.")
  }
  if (row_count(x) > 1) x else rearranged(matrix, list(x), rows, width, byrow = TRUE)
}

# Element `column[i]` of row i.
in_each_row <- function(x, column) {
  if (row_count(x) == 1) {
    return(pick(reshaped(x), column))
  }
  if (length(column) != nrow(x)) {
    mistake("It has {length(column)} value{?s} but {nrow(x)} rows of probabilities.")
  }
  if (!is_traced(column)) {
    return(x[cbind(seq_along(column), c(column))])
  }
  Reduce(function(others, k) if_negative(column - (k - 0.5), others, x[, k]), 2:ncol(x), x[, 1])
}
