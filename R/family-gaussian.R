gaussian_rules <- function() {
  list(
    links = "identity",
    scaled = TRUE,
    precision_weights = TRUE,
    read = function(y, weights, check) {
      y <- read_numbers(y, check)
      list(y = y, weight = weights, start = y)
    },
    scalars = function(response) list(sigma = sigma_scalar(response)),
    log_density = function(y, mu, p, weight) density_of("normal", y, mu, p$sigma / sqrt(weight)),
    simulate = function(mu, p, weight) rnorm(length(mu), mu, p$sigma / sqrt(weight)),
    variance = function(mu, p, weight) p$sigma^2 / weight
  )
}
