# Large simulated regressions. Predictors are correlated, and groups differ widely in size.

# `groups` names each factor's number of levels. With `slopes`, that many columns also vary by the first.
simulated <- function(rows, columns, family, groups = NULL, slopes = 0) {
  function(size = 1) {
    set.seed(1)
    rows <- rows * size
    common <- rnorm(rows)
    data <- list2DF(lapply(setNames(nm = paste0("V", seq_len(columns))), function(name) {
      rnorm(rows) + common / 2
    }))
    terms <- names(data)
    truth <- setNames(
      c(-0.5, rnorm(columns, sd = 0.6 / sqrt(columns))),
      paste0("b_", c("Intercept", terms))
    )
    eta <- Reduce(function(eta, j) eta + truth[[1 + j]] * data[[j]], seq_len(columns), truth[[1]])
    for (name in names(groups)) {
      levels <- groups[[name]] * size
      group <- sample(levels, rows, replace = TRUE, prob = exp(0.8 * rnorm(levels)))
      varying <- if (name == names(groups)[1]) paste0("V", seq_len(slopes), recycle0 = TRUE)
      truth[sprintf("sd_%s__%s", name, c("Intercept", varying))] <- c(
        0.8,
        rep(0.4, length(varying))
      )
      eta <- eta + 0.8 * rnorm(levels)[group]
      for (column in varying) {
        eta <- eta + 0.4 * rnorm(levels)[group] * data[[column]]
      }
      data[[name]] <- factor(group)
      terms <- c(terms, sprintf("(%s | %s)", paste(c(1, varying), collapse = " + "), name))
    }
    mean <- family$linkinv(eta)
    data$y <- switch(
      family$family,
      gaussian = rnorm(rows, mean),
      binomial = rbinom(rows, 1, mean),
      poisson = rpois(rows, mean)
    )
    list(
      formula = reformulate(terms, "y", env = globalenv()),
      data = data,
      family = family,
      truth = truth
    )
  }
}

simulated_models <- list(
  logistic = simulated(1e6, 20, binomial()),
  slopes_gaussian = simulated(5e5, 10, gaussian(), c(group = 2e4), slopes = 1),
  slopes_logistic = simulated(1e5, 10, binomial(), c(group = 2e3), slopes = 1),
  groups_poisson = simulated(1e5, 10, poisson(), c(group = 1e4)),
  crossed_logistic = simulated(1e5, 5, binomial(), c(user = 5e3, item = 1e3)),
  crossed_gaussian = simulated(1e5, 5, gaussian(), c(user = 5e3, item = 1e3))
)

ten_million_rows <- simulated(1e7, 5, binomial(), c(user = 1e6, item = 1e5))

# Shapes that no choice in the engine was made for.
odd_shapes <- function(family) {
  regrouped <- function(make, group) {
    function() within(make(), data$group <- group(data$group))
  }
  list(
    `500 columns` = simulated(5e4, 500, family, c(group = 500)),
    `2,000 fixed levels` = function() {
      within(simulated(5e4, 2, family, c(group = 2000))(), formula <- y ~ V1 + V2 + group)
    },
    `five factors` = simulated(1e5, 5, family, c(a = 5000, b = 1000, c = 200, d = 40, e = 8)),
    `five slopes` = simulated(1e5, 5, family, c(group = 1000), slopes = 5),
    `one giant group` = regrouped(simulated(1e6, 5, family, c(group = 1000)), function(group) {
      replace(group, seq_len(9e5), group[1])
    }),
    `groups of one row` = regrouped(simulated(1e5, 5, family, c(group = 1e4)), function(group) {
      replace(as.integer(group), seq_len(5e4), -seq_len(5e4))
    })
  )
}
