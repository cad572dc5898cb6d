poisson_rules <- function() {
  list(
    links = "log",
    read = function(y, weights, check) {
      y <- read_counts(read_numbers(y, check), check)
      list(y = y, weight = weights, start = log(y + 0.3))
    },
    parameters = function(values, response) values,
    simulate = function(mean, parameters, weight) rpois(length(mean), mean)
  )
}
