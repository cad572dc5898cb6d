binomial_rules <- function() {
  list(
    links = c("logit", "probit", "cloglog"),
    read = read_binomial,
    log_density = function(y, mu, p, weight) weight * density_of("bernoulli", y, mu),
    simulate = function(mu, p, weight) rbinom(length(mu), weight, mu) / weight,
    variance = function(mu, p, weight) mu * (1 - mu) / weight
  )
}

# Every spelling that glm() takes becomes a share of successes, weighted by its trials.
read_binomial <- function(y, weights, check) {
  if (is.character(y) || is.factor(y)) {
    y <- droplevels_beyond_two(as.factor(y))
    check$type(
      nlevels(y) == 2,
      "two categories, or have two levels. For more, use cumulative() or categorical()"
    )
    return(c(
      binomial_rows(as.integer(y) - 1, weights, 0),
      failure = levels(y)[1],
      success = levels(y)[2]
    ))
  }
  if (NCOL(y) == 2) {
    check$type(is.numeric(y), "counts of successes and failures")
    y <- read_counts(y, check)
    trials <- y[, 1] + y[, 2]
    return(binomial_rows(
      y[, 1] / pmax(trials, 1),
      weights * trials,
      weights * lchoose(trials, y[, 1])
    ))
  }
  y <- read_numbers(y, check)
  if (all(y == 0 | y == 1)) {
    return(binomial_rows(y, weights, 0))
  }
  check$values(y, y < 0 | y > 1, "values from 0 to 1, or be written cbind(successes, failures)")
  successes <- y * weights
  # Proportions are often stored with a few decimals only.
  inexact <- y > 0 & y < 1 & (abs(successes - round(successes)) > 0.005 * weights | weights == 1)
  wanted <- if (all(weights == 1)) {
    "0 or 1, or proportions whose trials are given as weights"
  } else {
    "proportions that give whole numbers of successes when multiplied by the weights"
  }
  check$values(y, inexact, wanted)
  log_choose <- -log1p(weights) - lbeta(weights - successes + 1, successes + 1)
  binomial_rows(y, weights, log_choose)
}

# With two levels, the second is the success even if no row has the first.
droplevels_beyond_two <- function(y) if (nlevels(y) > 2) droplevels(y) else y

# The logit is close enough to the other links for a first guess.
binomial_rows <- function(share, trials, log_constant) {
  successes <- share * trials
  start <- 0.7 * log((successes + 0.5) / (trials - successes + 0.5))
  list(y = share, weight = trials, start = start, log_constant = log_constant)
}
