# Large simulated regressions. Predictors are correlated, and groups differ widely in size.

simulated <- function(rows, columns, family, groups = 0, slope = FALSE) {
  function(size = 1) {
    set.seed(1)
    rows <- rows * size
    common <- rnorm(rows)
    data <- as.data.frame(replicate(columns, rnorm(rows) + common / 2))
    terms <- names(data)
    eta <- drop(as.matrix(data) %*% rnorm(columns, sd = 0.6 / sqrt(columns))) - 0.5
    if (groups > 0) {
      levels <- groups * size
      group <- sample(levels, rows, replace = TRUE, prob = exp(0.8 * rnorm(levels)))
      eta <- eta + 0.8 * rnorm(levels)[group] + slope * 0.4 * rnorm(levels)[group] * data$V1
      data$group <- factor(group)
      terms <- c(terms, if (slope) "(V1 | group)" else "(1 | group)")
    }
    mean <- family$linkinv(eta)
    data$y <- switch(
      family$family,
      gaussian = rnorm(rows, mean),
      binomial = rbinom(rows, 1, mean),
      poisson = rpois(rows, mean)
    )
    list(formula = reformulate(terms, "y", env = globalenv()), data = data, family = family)
  }
}

simulated_models <- list(
  logistic = simulated(1e6, 20, binomial()),
  slopes_gaussian = simulated(5e5, 10, gaussian(), 2e4, slope = TRUE),
  slopes_logistic = simulated(1e5, 10, binomial(), 2e3, slope = TRUE),
  groups_poisson = simulated(1e5, 10, poisson(), 1e4)
)
