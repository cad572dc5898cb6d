# A family's rules are a list, made in its own file:
#
#   links       the links that it takes, the usual one first
#   read        function(y, weights, check): the rows' `y`, `weight` and `start` (a first guess at the
#               linear predictor), and optionally `log_constant`, `weight_unit`, `categories` and
#               `threshold_means`
#   scaled      whether the priors scale with the response's sd
#   parameters  function(values, response): the named draws of its parameters, from the core's
#   simulate    function(mean, parameters, weight): a response for each mean
family_rules <- function(family) {
  switch(
    family$family,
    gaussian = gaussian_rules(),
    binomial = binomial_rules(),
    poisson = poisson_rules(),
    negbinomial = negbinomial_rules(),
    Gamma = gamma_rules(),
    cumulative = cumulative_rules()
  )
}

new_family <- function(name, link) {
  check_argument(is.character(link) && length(link) == 1, link, "the name of a link", "link")
  family <- resolve_family(list(family = name, link = link))
  structure(c(family, make.link(family$link)[c("linkfun", "linkinv", "mu.eta")]), class = "family")
}

# Reduces any way of naming a family to its name and link, which is all that a fit keeps.
resolve_family <- function(family) {
  makers <- list(
    gaussian = gaussian,
    binomial = binomial,
    poisson = poisson,
    negbinomial = negbinomial,
    Gamma = Gamma,
    cumulative = cumulative
  )
  if (rlang::is_string(family)) {
    name <- family_name(family)
    family <- if (name %in% names(makers)) makers[[name]] else list(family = family, link = "")
  }
  if (is.function(family)) {
    family <- family()
  }
  ok <- is.list(family) &&
    rlang::is_string(family[["family"]]) &&
    rlang::is_string(family[["link"]])
  check_argument(ok, family, "a family object, function or name", "family")

  name <- family_name(family$family)
  if (!name %in% names(makers)) {
    refuse(
      c(
        "The family {.val {family$family}} is not supported.",
        i = "Use one of {.or {.code {sub('Gamma()', 'Gamma(\"log\")', paste0(names(makers), '()'), fixed = TRUE)}}}."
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
    logit = function(eta) 1 / (1 + exp(-eta)),
    probit = pnorm,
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

# Precision weights are scaled to mean one, so that their units do not matter to the priors.
precision_rows <- function(y, weights, start) {
  unit <- mean(weights[weights > 0])
  list(y = y, weight = weights / unit, start = start, weight_unit = unit)
}
