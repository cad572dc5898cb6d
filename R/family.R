# A family's rules are a list, made in its own file. Below, `mu` is the inverse link of the linear
# predictor, and `p` a list of the family's parameters. Each may be numbers or a traced array.
#
#   links        the links that it takes, the usual one first
#   read         function(y, weights, check): the rows' `y`, `weight` and `start` (a first guess at the
#                linear predictor), and optionally `log_constant` for each row, and the labels of
#                its `categories`, or of its `failure` and `success`
#   precision_weights  whether weights are precisions, and not frequencies
#   scaled       whether the priors scale with the response's sd
#   scalars      function(response): its parameters, each made by `family_scalar()`
#   log_density  function(y, mu, p, weight), less `log_constant`
#   simulate     function(mu, p, weight)
#   variance     function(mu, p, weight)
#   mean         function(mu, p), if that is not `mu`
#
# A family of categories has, in place of the last five, `probabilities`: function(etas, p, family).
families <- c(
  gaussian = "gaussian_rules",
  student = "student_rules",
  lognormal = "lognormal_rules",
  Gamma = "gamma_rules",
  Beta = "beta_rules",
  binomial = "binomial_rules",
  poisson = "poisson_rules",
  negbinomial = "negbinomial_rules",
  zero_inflated_poisson = "zero_inflated_poisson_rules",
  zero_inflated_negbinomial = "zero_inflated_negbinomial_rules",
  cumulative = "cumulative_rules",
  categorical = "categorical_rules"
)

family_rules <- function(family) get(families[[family$family]])()

# The core fits a value between `ends`. Users see unit × value^power, and `default` is the prior of the
# value less its lower end.
family_scalar <- function(default, text, start, unit = 1, power = 1, ends = c(0, Inf)) {
  list(default = default, text = text, start = start, unit = unit, power = power, ends = ends)
}

sigma_scalar <- function(response) {
  unit <- response$scale * sqrt(response$weight_unit %||% 1)
  family_scalar(quote(exponential(1)), sprintf("exponential(%s)", signif(1 / unit, 3)), 0.6, unit)
}

shape_scalar <- function(response, name = "shape") {
  unit <- response$weight_unit %||% 1
  family_scalar(
    quote(exponential(1)),
    sprintf("1 / sqrt(%s) ~ exponential(%s)", name, signif(unit^-0.5, 3)),
    0.6,
    1 / unit,
    -2
  )
}

family_scalars <- function(family, response) {
  scalars <- family_rules(family)$scalars
  if (is.null(scalars)) list() else scalars(response)
}

# From a list of the core's values. An ordinal fit's are its thresholds, less their common shift.
natural_family <- function(fit, values) {
  if (is_ordinal(fit)) {
    return(values)
  }
  Map(
    function(scalar, value) scalar$unit * value^scalar$power,
    family_scalars(fit$family, fit$response),
    values
  )
}

density_of <- function(name, ...) core_log_density(name, list(...))

new_family <- function(name, link) {
  check_argument(is.character(link) && length(link) == 1, link, "the name of a link", "link")
  family <- resolve_family(list(family = name, link = link))
  structure(c(family, make.link(family$link)[c("linkfun", "linkinv", "mu.eta")]), class = "family")
}

# Reduces any way of naming a family to its name and link, which is all that a fit keeps.
resolve_family <- function(family) {
  if (rlang::is_string(family)) {
    name <- family_name(family)
    family <- if (name %in% names(families)) get(name) else list(family = family, link = "")
  }
  if (is.function(family)) {
    family <- tryCatch(family(), error = function(error) family)
  }
  ok <- is.list(family) &&
    rlang::is_string(family[["family"]]) &&
    rlang::is_string(family[["link"]])
  check_argument(ok, family, "a family object, function or name", "family")

  name <- family_name(family$family)
  if (!name %in% names(families)) {
    refuse(
      c(
        "The family {.val {family$family}} is not supported.",
        i = "Use one of {.or {.code {sub('Gamma()', 'Gamma(\"log\")', paste0(names(families), '()'), fixed = TRUE)}}}."
      ),
      "bad_family"
    )
  }
  if (startsWith(family$family, "Negative Binomial(")) {
    cli::cli_inform("The negative binomial's shape is estimated, not fixed at the value given.")
  }
  links <- family_rules(list(family = name))$links
  if (!family$link %in% links) {
    spellings <- sprintf('%s("%s")', name, links)
    refuse(
      c(
        "The {name} family does not take the {.val {family$link}} link.",
        i = "Use {.or {.code {spellings}}}."
      ),
      "bad_family"
    )
  }
  list(family = name, link = family$link)
}

# The names that brms, MASS and glmmTMB give to the same distributions.
family_name <- function(name) {
  aliases <- c(
    bernoulli = "binomial",
    beta = "Beta",
    t = "student",
    neg_binomial_2 = "negbinomial",
    gamma = "Gamma",
    nbinom2 = "negbinomial",
    `Negative Binomial` = "negbinomial"
  )
  name <- sub("^(Negative Binomial)[(].*", "\\1", name)
  if (name %in% names(aliases)) aliases[[name]] else name
}

# Unlike make.link(), these do not clamp small probabilities and rates.
inverse_link <- function(family) {
  switch(
    family$link,
    identity = identity,
    log = exp,
    logit = function(eta) if (is_traced(eta)) elementwise("plogis", eta) else 1 / (1 + exp(-eta)),
    probit = function(eta) if (is_traced(eta)) elementwise("pnorm", eta) else pnorm(eta),
    cloglog = function(eta) -expm1(-exp(eta))
  )
}

read_numbers <- function(y, check) {
  check$type(is.numeric(y) || is.logical(y), "numbers")
  check$type(NCOL(y) == 1, "one column")
  as.double(y)
}

read_counts <- function(y, check) {
  check$values(
    y,
    y < 0 | abs(y - round(y)) > 1e-8 * (1 + y),
    "counts (whole numbers, none negative)"
  )
  round(y)
}
