# The designs. Unless one says otherwise, the intercept is normal(0, 1) and the slope normal(0, 0.5).
# A name says whether there are few or many groups, and whether their scale is small or large.

regressions <- list(
  `gaussian-few-small` = regression(
    "gaussian",
    5,
    4,
    sd = normal(0, 0.3, lower = 0),
    sigma = gamma(4, 4),
    exact = exact_gaussian
  ),
  # In thousands, and with the tails of the default priors.
  `gaussian-few-large` = regression(
    "gaussian",
    5,
    4,
    b_Intercept = normal(0, 5000),
    b = normal(0, 1000),
    sd = student_t(3, 0, 2500, lower = 0),
    sigma = exponential(0.001),
    exact = exact_gaussian
  ),
  `gaussian-slope` = regression(
    "gaussian",
    15,
    4,
    sd = exponential(1),
    cor = lkj_corr(2),
    sigma = gamma(4, 4)
  ),
  `lognormal-many-small` = regression(
    "lognormal",
    40,
    3,
    b = normal(0, 0.01),
    sd = exponential(300),
    sigma = gamma(4, 400)
  ),
  `student-few-large` = regression(
    "student",
    5,
    13,
    sd = gamma(4, 2),
    sigma = gamma(4, 4),
    nu = gamma(2, 0.2, lower = 1)
  ),
  `logit-pairs-large` = regression(
    "binomial",
    40,
    2,
    sd = gamma(4, 2),
    link = "logit",
    x = 0:1,
    exact = exact_binomial
  ),
  `probit-triples-small` = regression(
    "binomial",
    40,
    3,
    sd = normal(0, 0.5, lower = 0),
    link = "probit",
    x = -1:1,
    exact = exact_binomial
  ),
  `cloglog-few-large` = regression(
    "binomial",
    5,
    2,
    sd = gamma(4, 2),
    link = "cloglog",
    trials = 4,
    x = 0:1,
    exact = exact_binomial
  ),
  `logit-crossed` = regression(
    "binomial",
    10,
    5,
    sd = normal(0, 1, lower = 0),
    link = "logit",
    crossed = TRUE
  ),
  `poisson-few-large` = regression("poisson", 5, 4, sd = gamma(4, 2)),
  `poisson-many-small` = regression(
    "poisson",
    40,
    2,
    b = student_t(7, 0, 0.3),
    sd = normal(0, 0.3, lower = 0)
  ),
  `negbinomial-many-large` = regression(
    "negbinomial",
    40,
    2,
    sd = gamma(6, 4),
    shape = gamma(3, 1)
  ),
  `gamma-few-small` = regression(
    "Gamma",
    5,
    4,
    sd = normal(0, 0.3, lower = 0),
    shape = gamma(4, 1),
    link = "log"
  ),
  `beta-many-small` = regression(
    "Beta",
    40,
    2,
    b_Intercept = normal(0, 0.5),
    b = normal(0, 0.3),
    sd = normal(0, 0.3, lower = 0),
    phi = gamma(6, 0.3)
  ),
  `zi-poisson-few-large` = regression(
    "zero_inflated_poisson",
    5,
    6,
    b_Intercept = normal(1, 1),
    sd = gamma(6, 4),
    zi = beta(2, 6)
  ),
  `zi-negbinomial-few-small` = regression(
    "zero_inflated_negbinomial",
    5,
    6,
    b_Intercept = normal(1, 1),
    sd = normal(0, 0.3, lower = 0),
    shape = gamma(3, 1),
    zi = beta(2, 6)
  ),
  `ordinal-many-large` = regression("cumulative", 40, 2, sd = gamma(4, 2)),
  `categorical-few-small` = regression("categorical", 5, 5, sd = normal(0, 0.5, lower = 0))
)

indexed <- function(name, values) setNames(values, sprintf("%s[%d]", name, seq_along(values)))

# Sums `term(i)`, a vector over draws, over the rows `i`.
sum_over <- function(rows, term) Reduce(`+`, lapply(rows, term))

autoregression_likelihood <- function(p, data) {
  mu <- p[, "mu"]
  rho <- p[, "rho"]
  sigma <- p[, "sigma"]
  dnorm(data$y[1], mu, sigma / sqrt(1 - rho^2), log = TRUE) +
    sum_over(2:data$N, function(i) {
      dnorm(data$y[i], mu + rho * (data$y[i - 1] - mu), sigma, log = TRUE)
    })
}

mixture_likelihood <- function(p, data) {
  low <- p[, "mu[1]"]
  high <- p[, "mu[2]"]
  w <- p[, "w"]
  sum_over(data$y, function(y) log(w * exp(-(y - low)^2 / 2) + (1 - w) * exp(-(y - high)^2 / 2)))
}

models <- list(
  hierarchy = blackbox(
    "8 groups",
    {
      mu ~ normal(0, 5)
      tau ~ student_t(3, 0, 5, lower = 0)
      u[8] ~ normal(mu, tau)
      y ~ normal(u, s)
    },
    function() {
      mu <- rnorm(1, 0, 5)
      tau <- 5 * abs(rt(1, 3))
      u <- rnorm(8, mu, tau)
      s <- c(1, 5, 15, 2, 3, 8, 10, 12)
      list(data = list(y = rnorm(8, u, s), s = s), truth = c(mu = mu, tau = tau, indexed("u", u)))
    },
    function(p, data) {
      sum_over(seq_len(watched_levels), function(i) {
        dnorm(data$y[i], p[, sprintf("u[%d]", i)], data$s[i], log = TRUE)
      })
    },
    exact_hierarchy
  ),
  autoregression = blackbox(
    "20 rows",
    {
      mu ~ normal(0, 1)
      rho ~ uniform(-1, 1)
      sigma ~ lognormal(0, 0.5)
      y[1] ~ normal(mu, sigma / sqrt(1 - rho^2))
      y[2:N] ~ normal(mu + rho * (y[1:(N - 1)] - mu), sigma)
    },
    function() {
      mu <- rnorm(1)
      rho <- runif(1, -1, 1)
      sigma <- rlnorm(1, 0, 0.5)
      shocks <- rnorm(20, 0, sigma) / c(sqrt(1 - rho^2), rep(1, 19))
      y <- mu + c(stats::filter(shocks, rho, "recursive"))
      list(data = list(y = y, N = 20), truth = c(mu = mu, rho = rho, sigma = sigma))
    },
    autoregression_likelihood
  ),
  `random-walk` = blackbox(
    "12 counts",
    {
      a ~ normal(1, 1)
      tau ~ normal(0, 0.5, lower = 0)
      u[12] ~ normal(0, tau)
      y ~ poisson(exp(a + cumsum(u)))
    },
    function() {
      a <- rnorm(1, 1)
      tau <- abs(rnorm(1, 0, 0.5))
      u <- rnorm(12, 0, tau)
      list(
        data = list(y = rpois(12, exp(a + cumsum(u)))),
        truth = c(a = a, tau = tau, indexed("u", u))
      )
    },
    function(p, data) {
      sum_over(seq_len(watched_levels), function(i) {
        dpois(data$y[i], exp(rowSums(p[, c("a", sprintf("u[%d]", seq_len(i)))])), log = TRUE)
      })
    }
  ),
  robust = blackbox(
    "15 rows",
    {
      a ~ normal(0, 2)
      b ~ double_exponential(0, 1)
      sigma ~ exponential(1)
      nu ~ gamma(2, 0.5, lower = 1)
      y ~ student_t(nu, a + b * x, sigma)
    },
    function() {
      a <- rnorm(1, 0, 2)
      b <- rexp(1) - rexp(1)
      sigma <- rexp(1)
      nu <- plain_priors$gamma(2, 0.5, lower = 1)$draw()
      x <- rnorm(15, 1)
      list(
        data = list(x = x, y = a + b * x + sigma * rt(15, nu)),
        truth = c(a = a, b = b, sigma = sigma, nu = nu)
      )
    },
    function(p, data) {
      sum_over(seq_along(data$y), function(i) {
        residual <- data$y[i] - p[, "a"] - p[, "b"] * data$x[i]
        dt(residual / p[, "sigma"], p[, "nu"], log = TRUE) - log(p[, "sigma"])
      })
    }
  ),
  mixture = blackbox(
    "20 rows",
    {
      mu[2] ~ normal(0, 2, ordered = TRUE)
      w ~ beta(2, 2)
      y ~ mixture(c(w, 1 - w), normal(mu[1], 1), normal(mu[2], 1))
    },
    function() {
      mu <- sort(rnorm(2, 0, 2))
      w <- rbeta(1, 2, 2)
      list(data = list(y = rnorm(20, mu[1 + (runif(20) > w)])), truth = c(indexed("mu", mu), w = w))
    },
    mixture_likelihood,
    exact_mixture
  )
)

designs <- c(regressions, models)
