gamma_rules <- function() {
  list(
    links = "log",
    read = function(y, weights, check) {
      y <- read_numbers(y, check)
      check$values(y, y <= 0, "positive numbers")
      precision_rows(y, weights, log(y))
    },
    parameters = function(values, response) cbind(shape = values[, 1]^-2 / response$weight_unit),
    simulate = function(mean, parameters, weight) {
      shape <- parameters[, "shape"] * weight
      rgamma(length(mean), shape, shape / mean)
    }
  )
}
