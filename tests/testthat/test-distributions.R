# Each entry is a distribution of two unknowns, and R's density and distribution function for it.
laplace <- function(x, m, s) ifelse(x < m, exp((x - m) / s) / 2, 1 - exp((m - x) / s) / 2)
known_distributions <- list(
  list(quote(normal(a, b)), dnorm, pnorm),
  list(
    quote(student_t(3 * a, a, b)),
    function(x, a, b) dt((x - a) / b, 3 * a) / b,
    function(x, a, b) pt((x - a) / b, 3 * a)
  ),
  list(quote(cauchy(a, b)), dcauchy, pcauchy),
  list(quote(logistic(a, b)), dlogis, plogis),
  list(quote(double_exponential(a, b)), function(x, a, b) exp(-abs(x - a) / b) / (2 * b), laplace),
  list(quote(lognormal(a, b)), dlnorm, plnorm),
  list(quote(exponential(a * b)), function(x, a, b) dexp(x, a * b), function(x, a, b) {
    pexp(x, a * b)
  }),
  list(quote(gamma(a, b)), dgamma, pgamma),
  list(quote(inv_gamma(a, b)), function(x, a, b) dgamma(1 / x, a, b) / x^2, function(x, a, b) {
    1 - pgamma(1 / x, a, b)
  }),
  list(quote(weibull(a, b)), dweibull, pweibull),
  list(quote(beta(a, b)), dbeta, pbeta),
  list(quote(uniform(-a, 3 * b)), function(x, a, b) dunif(x, -a, 3 * b), function(x, a, b) {
    punif(x, -a, 3 * b)
  }),
  list(
    quote(poisson(a + b)),
    function(x, a, b) dpois(x, a + b),
    function(x, a, b) ppois(x, a + b),
    counts = TRUE
  ),
  list(
    quote(binomial(9, b / a)),
    function(x, a, b) dbinom(x, 9, b / a),
    function(x, a, b) pbinom(x, 9, b / a),
    counts = TRUE
  ),
  list(
    quote(neg_binomial_2(a, b)),
    function(x, a, b) dnbinom(x, b, mu = a),
    function(x, a, b) pnbinom(x, b, mu = a),
    counts = TRUE
  )
)

test_that("truncated densities are R's, renormalised, with their derivatives", {
  for (known in known_distributions) {
    counts <- isTRUE(known$counts)
    data <- if (counts) {
      list(y = c(1, 2, 4, 0), lo = c(1, 2, -Inf, -Inf), hi = c(Inf, 5, 4, Inf))
    } else {
      list(y = c(0.3, 0.5, 0.7, 0.2), lo = c(0.1, 0.4, -Inf, -Inf), hi = c(Inf, 0.9, 0.8, Inf))
    }
    right <- as.call(c(as.list(known[[1]]), lower = quote(lo), upper = quote(hi)))
    truth <- function(x) {
      below <- function(q) ifelse(is.finite(q), known[[3]](pmax(q, 0), x[1], x[2]), q > 0)
      sum(log(known[[2]](data$y, x[1], x[2]) / (below(data$hi) - below(data$lo - counts))))
    }
    expect_log_joint(
      list(quote(a ~ flat()), quote(b ~ flat()), call("~", quote(y), right)),
      c(1.7, 0.6),
      truth,
      data
    )
  }
})

test_that("simulation follows each truncated distribution", {
  withr::local_seed(1)
  for (known in known_distributions) {
    counts <- isTRUE(known$counts)
    ends <- if (counts) c(1, 5, 2) else c(0.1, 0.9, 0.4)
    right <- as.call(c(as.list(known[[1]]), lower = ends[1], upper = ends[2]))
    fit <- vi_blackbox(
      list(unused ~ normal(0, 1), call("~", quote(y), right)),
      list(a = 1.7, b = 0.6, y = ends[3])
    )
    below <- known[[3]](ends - c(counts, 0, 0), 1.7, 0.6)
    expect_near(
      mean(posterior_predict(fit, ndraws = 10000) <= ends[3]),
      (below[3] - below[1]) / (below[2] - below[1]),
      0.02
    )
  }
})

# A model with no data has evidence one only if its density and its Jacobian are both right.
test_that("every kind of parameter has a normalised prior with known moments", {
  withr::local_seed(1)
  half <- sqrt(2 / pi)
  sigma <- matrix(c(4, 1, 1, 1), 2)
  cases <- list(
    list(quote(x ~ normal(0, 1, upper = 0)), x = c(-half, sqrt(1 - half^2))),
    list(quote(x ~ beta(2, 3)), x = c(0.4, 0.2)),
    list(
      quote(x[2] ~ normal(0, 1, lower = c(0, -Inf))),
      `x[1]` = c(half, sqrt(1 - half^2)),
      `x[2]` = 0:1
    ),
    list(quote(x[2] ~ normal(0, 1, ordered = TRUE)), `x[2]` = c(1 / sqrt(pi), sqrt(1 - 1 / pi))),
    list(quote(x[3] ~ uniform(0, 1, ordered = TRUE)), `x[2]` = c(0.5, sqrt(0.05))),
    list(quote(x[2] ~ exponential(c(1, 2), ordered = TRUE)), `x[1]` = c(1, 1) / 3),
    list(quote(x[2] ~ double_exponential(0, 1, upper = 0, ordered = TRUE)), `x[2]` = c(-0.5, 0.5)),
    list(list(s ~ uniform(0, 1), x ~ uniform(0, 1, upper = s)), x = c(0.25, sqrt(7) / 12)),
    list(quote(x ~ dirichlet(1:3)), `x[3]` = c(0.5, sqrt(1 / 28))),
    list(quote(x[2, 2] ~ dirichlet(c(2, 3))), `x[2,1]` = c(0.4, 0.2)),
    list(quote(x[3, 3] ~ lkj_corr(2)), `x[2,1]` = c(0, sqrt(1 / 6)), `x[2,3]` = c(0, sqrt(1 / 6))),
    list(quote(x ~ multi_normal(1:2, sigma)), `x[1]` = c(1, 2), `x[2]` = c(2, 1)),
    list(
      list(m ~ normal(0, 1), x[3, 2] ~ multi_normal(c(m, 0), sigma)),
      `x[3,1]` = c(0, sqrt(5)),
      `x[1,2]` = 0:1
    ),
    list(list(m ~ normal(0, 1), x[2] ~ logistic(m, 1)), `x[1]` = c(0, sqrt(1 + pi^2 / 3))),
    list(quote(x ~ binomial(4, 0.5)), x = c(2, 1)),
    list(quote(x ~ ordered_logistic(0, c(-1, 1))), x = c(2, sqrt(2 * plogis(-1))))
  )
  for (case in cases) {
    fit <- vi_blackbox(case[[1]], list(sigma = sigma))
    expect_near(log_evidence(fit), 0, 0.05)
    expect_moments(fit, do.call(rbind, case[-1]))
  }
})

test_that("observed categories, vectors and mixtures have the densities of their formulas", {
  data <- list(
    f = factor(c("b", "c", "a")),
    k = c(0, 3, 0),
    Y = matrix(c(1, 0, 2, -1), 2),
    P = rbind(c(0.2, 0.8), c(0.6, 0.4))
  )
  block <- quote({
    x[2] ~ flat()
    f ~ categorical(c(x[1], x[2], 1 - sum(x)))
    f ~ ordered_logistic(x[1] * 1:3, cumsum(x))
    k ~ mixture(c(x[1], 1 - x[1]), poisson(0), poisson(x[2]))
    Y ~ multi_normal(x, diag(x) + 0.1)
    P ~ dirichlet(x)
  })
  truth <- function(x) {
    below <- cbind(0, plogis(outer(-x[1] * 1:3, cumsum(x), "+")), 1)
    covariance <- diag(x) + 0.1
    sum(
      log(c(x, 1 - sum(x))),
      log(below[cbind(1:3, c(3, 4, 2))] - below[cbind(1:3, c(2, 3, 1))]),
      log(x[1] * (data$k == 0) + (1 - x[1]) * dpois(data$k, x[2])),
      -mahalanobis(data$Y, x, covariance) / 2 - log(2 * pi * sqrt(det(covariance))),
      dbeta(data$P[, 1], x[1], x[2], log = TRUE)
    )
  }
  expect_log_joint(block, c(0.2, 0.5), truth, data)
})
