gamma_rules <- function() {
  list(
    links = "log",
    precision_weights = TRUE,
    read = function(y, weights, check) {
      y <- read_numbers(y, check)
      check$values(y, y <= 0, "positive numbers")
      list(y = y, weight = weights, start = log(y))
    },
    scalars = function(response) list(shape = shape_scalar(response)),
    log_density = function(y, mu, p, weight) {
      density_of("gamma", y, p$shape * weight, exp(log(p$shape * weight) - log(mu)))
    },
    simulate = function(mu, p, weight) rgamma(length(mu), p$shape * weight, p$shape * weight / mu),
    variance = function(mu, p, weight) mu^2 / (p$shape * weight)
  )
}
