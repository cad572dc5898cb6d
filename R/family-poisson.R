poisson_rules <- function() {
  list(
    links = "log",
    read = function(y, weights, check) {
      y <- read_counts(read_numbers(y, check), check)
      list(y = y, weight = weights, start = log(y + 0.3))
    },
    log_density = function(y, mu, p, weight) weight * density_of("poisson", y, mu),
    simulate = function(mu, p, weight) rpois(length(mu), mu),
    variance = function(mu, p, weight) mu
  )
}
