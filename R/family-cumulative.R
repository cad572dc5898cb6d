#' @rdname negbinomial
#' @export
cumulative <- function(link = "logit") new_family("cumulative", link)

cumulative_rules <- function() {
  list(
    links = c("logit", "probit", "cloglog"),
    read = read_ordinal,
    probabilities = function(etas, p, family) {
      below <- lapply(p, function(threshold) inverse_link(family)(threshold - etas[[1]]))
      Map(`-`, c(below, 1), c(0, below))
    }
  )
}

most_categories <- 50

read_ordinal <- function(y, weights, check) {
  # Text has no order but the alphabet's, which is rarely the one meant.
  check$type(
    is.factor(y) || is.logical(y) || is.numeric(y),
    "a factor whose levels are in order, or whole numbers"
  )
  read_categories(y, weights, check)
}

read_categories <- function(y, weights, check) {
  if (!is.factor(y)) {
    y <- read_numbers(y, check)
    check$values(y, y != round(y), "whole numbers or the levels of a factor")
  }
  categories <- sort(unique(y[weights > 0]))
  check$type(length(categories) >= 2, "at least two categories")
  check$type(length(categories) <= most_categories, paste("at most", most_categories, "categories"))
  list(
    y = as.double(match(y, categories, 1)),
    weight = weights,
    start = numeric(length(y)),
    categories = as.character(categories)
  )
}

# The thresholds' prior means, and the log of what normalises their ordered prior.
threshold_prior <- function(totals, family, mean_offset) {
  shares <- cumsum(totals) / sum(totals)
  means <- make.link(family$link)$linkfun(shares[-length(shares)]) + mean_offset
  # P(t1 < t2 < ... < tk < x), built up one threshold at a time by the trapezoid rule.
  x <- seq(min(means) - 20, max(means) + 20, length.out = 4000)
  below <- 1
  for (mean in means) {
    density <- below * dnorm(x, mean, prior_scale)
    below <- (cumsum(density) - density / 2) * (x[2] - x[1])
  }
  list(means = means, log_constant = -log(below[length(x)]))
}
