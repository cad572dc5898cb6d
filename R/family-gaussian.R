gaussian_rules <- function() {
  list(
    links = "identity",
    scaled = TRUE,
    read = function(y, weights, check) {
      y <- read_numbers(y, check)
      precision_rows(y, weights, y)
    },
    parameters = function(values, response) {
      cbind(sigma = values[, 1] * response$scale * sqrt(response$weight_unit))
    },
    simulate = function(mean, parameters, weight) {
      rnorm(length(mean), mean, parameters[, "sigma"] / sqrt(weight))
    }
  )
}
