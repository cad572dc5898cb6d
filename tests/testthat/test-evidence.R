# The truth here is numerical integration of R's own densities, under the documented priors.

half_t <- function(x, scale) log(2 / scale) + dt(x / scale, 3, log = TRUE)

# The log integral of exp(f) over an even grid, and the means of the grid's columns.
integrate_grid <- function(f, ...) {
  axes <- list(...)
  grid <- expand.grid(axes)
  values <- do.call(mapply, c(list(f), grid))
  whole <- log_sum_exp(values)
  steps <- vapply(axes, function(axis) axis[2] - axis[1], 0)
  list(log_evidence = whole + sum(log(steps)), means = colSums(exp(values - whole) * grid))
}

steps <- function(from, to, n = 60) seq(from, to, length.out = n)

expect_evidence <- function(fit, truth) {
  expect_near(log_evidence(fit), truth$log_evidence, 0.02)
  testthat::expect_lte(elbo(fit), log_evidence(fit))
  testthat::expect_gt(elbo(fit), truth$log_evidence - 0.05)
}

test_that("a Gaussian model with groups has its exact evidence", {
  d <- study[1:60, ]
  s <- sd(d$y)
  fixed <- (2.5 * s)^2 * tcrossprod(cbind(1, scale(d$x)))
  same <- outer(d$clinic, d$clinic, "==")
  truth <- integrate_grid(
    log_sd = steps(-9, 3),
    log_sigma = steps(-1.2, 0.6),
    function(log_sd, log_sigma) {
      root <- chol(fixed + exp(2 * log_sd) * same + diag(exp(2 * log_sigma), 60))
      sum(dnorm(backsolve(root, d$y - mean(d$y), transpose = TRUE), log = TRUE)) -
        sum(log(diag(root))) +
        half_t(exp(log_sd), 2.5 * s) +
        log_sd +
        dexp(exp(log_sigma), 1 / s, log = TRUE) +
        log_sigma
    }
  )
  expect_evidence(vi_glm(y ~ x + (1 | clinic), d), truth)
})

test_that("each binomial link has its exact evidence and coefficients", {
  d <- study[1:15, ]
  centre <- weighted.mean(d$x, d$trials)
  spread <- sd(rep(d$x, d$trials))
  for (link in c("logit", "probit", "cloglog")) {
    family <- binomial(link)
    truth <- integrate_grid(a = steps(-3, 3), b = steps(-3, 3), function(a, b) {
      sum(dbinom(d$wins, d$trials, family$linkinv(a + b * (d$x - centre)), log = TRUE)) +
        dnorm(a, family$linkfun(sum(d$wins) / sum(d$trials)), 2.5, log = TRUE) +
        dnorm(b, 0, 2.5 / spread, log = TRUE)
    })
    fit <- vi_glm(cbind(wins, trials - wins) ~ x, d, family)
    expect_evidence(fit, truth)
    expect_near(fixef(fit)[["x"]], truth$means[["b"]], 0.005)
  }
})

test_that("families with a shape have their exact evidence", {
  d <- study[1:40, ]
  evidence <- function(y, log_density) {
    integrate_grid(
      a = log(mean(y)) + steps(-1.2, 1.2),
      log_d = steps(-9, 1.5, 150),
      function(a, log_d) {
        sum(log_density(exp(a), exp(-2 * log_d))) +
          dnorm(a, log(mean(y)), 2.5, log = TRUE) -
          exp(log_d) +
          log_d
      }
    )
  }
  expect_evidence(
    vi_glm(cost ~ 1, d, Gamma("log")),
    evidence(d$cost, function(mean, shape) dgamma(d$cost, shape, shape / mean, log = TRUE))
  )
  # Trials vary less than Poisson counts do, so that shape reaches the millions.
  for (y in list(d$count, d$trials)) {
    expect_evidence(
      vi_glm(y ~ 1, data.frame(y), negbinomial()),
      evidence(y, function(mean, shape) dnbinom(y, shape, mu = mean, log = TRUE))
    )
  }
})

test_that("each ordinal link has its exact evidence and thresholds", {
  counts <- c(9, 14, 6)
  for (link in c("logit", "probit", "cloglog")) {
    family <- cumulative(link)
    means <- family$linkfun(cumsum(counts)[1:2] / sum(counts))
    truth <- integrate_grid(
      low = steps(-3.5, 1.5, 90),
      high = steps(-1.5, 4, 90),
      function(low, high) {
        sum(counts * log(pmax(diff(c(0, family$linkinv(c(low, high)), 1)), 0))) +
          sum(dnorm(c(low, high), means, 2.5, log = TRUE)) -
          pnorm(diff(means) / (2.5 * sqrt(2)), log.p = TRUE)
      }
    )
    fit <- vi_glm(y ~ 1, data.frame(y = rep(1:3, counts)), family)
    expect_evidence(fit, truth)
    expect_near(fixef(fit), truth$means, 0.01)
  }
})

test_that("sparse counts in groups have their exact evidence, which bounds every cruder q", {
  d <- data.frame(
    g = rep(1:12, 2),
    y = c(0, 0, 0, 1, 0, 4, 0, 2, 0, 9, 0, 1, 0, 0, 1, 0, 0, 6, 0, 1, 0, 7, 0, 0)
  )
  z <- steps(-7, 7, 400)
  truth <- integrate_grid(a = steps(-7, 4), log_sd = steps(-1.5, 2.5, 40), function(a, log_sd) {
    rows <- outer(d$y, exp(a + exp(log_sd) * z), dpois, log = TRUE)
    sum(log(exp(rowsum(rows, d$g)) %*% dnorm(z) * (z[2] - z[1]))) +
      dnorm(a, log(mean(d$y)), 2.5, log = TRUE) +
      half_t(exp(log_sd), 2.5) +
      log_sd
  })
  fit <- function(...) quietly_unreliable(vi_glm(y ~ (1 | g), d, poisson(), ...))
  expect_evidence(fit(), truth)

  textbook <- vi_control(correct = FALSE)
  kl <- elbo(fit(divergence = "kl", control = textbook))
  expect_lt(kl, truth$log_evidence)
  expect_lt(elbo(fit(divergence = "forward", control = textbook)), kl)
  expect_lt(elbo(fit(approx = "meanfield")), kl)
})

test_that("a model with no constant takes its moments about zero", {
  d <- study[1:20, ]
  s <- sqrt(mean(d$y^2))
  truth <- integrate_grid(b = steps(-0.5, 2), sigma = steps(0.4, 3.5), function(b, sigma) {
    sum(dnorm(d$y, b * d$hours, sigma, log = TRUE)) +
      dnorm(b, 0, 2.5 * s / sqrt(mean(d$hours^2)), log = TRUE) +
      dexp(sigma, 1 / s, log = TRUE)
  })
  expect_evidence(vi_glm(y ~ 0 + hours, d), truth)
})
