test_that("Gauss-Hermite rules give the normal's even moments exactly", {
  for (nodes in c(3, 8, 41, 64)) {
    rule <- core_gauss_hermite(nodes)
    powers <- 0:min(nodes - 1, 20)
    moments <- vapply(powers, function(k) sum(rule$weights * rule$nodes^(2 * k)), 0)
    expect_near(moments / cumprod(pmax(2 * powers - 1, 1)), rep(1, length(powers)), 1e-10)
  }
})

test_that("the Pareto shape of Pareto weights is recovered", {
  for (k in c(0.2, 0.7, 1.2)) {
    expect_near(core_pareto_shape(-k * log(ppoints(40000))), k, 0.03)
  }
})

test_that("quantiles agree with R's, with and without weights", {
  withr::local_seed(1)
  x <- matrix(rexp(2000), 1000)
  p <- c(0.025, 0.5, 0.9)
  engine <- engine_settings(vi_control())
  expect_equal(
    core_quantiles(x, numeric(), p, engine),
    t(apply(x, 2, quantile, p, type = 1, names = FALSE))
  )
  expect_equal(
    core_quantiles(x, rep(1, 1000), p, engine),
    t(apply(x, 2, quantile, p, type = 5, names = FALSE))
  )
  grid <- cbind(seq(-6, 6, 0.001))
  expect_near(core_quantiles(grid, dnorm(grid), p, engine), qnorm(p), 1e-5)
})

test_that("the column factor is that of a QR decomposition", {
  withr::local_seed(1)
  x <- matrix(rnorm(60000, mean = 100), ncol = 3)
  weights <- runif(20000)
  triangle <- core_column_factor(
    list(x[, 1], x[, 2:3]),
    rep(100, 3),
    weights,
    engine_settings(vi_control())
  )
  expect_equal(abs(triangle), abs(qr.R(qr(sqrt(weights) * cbind(1, x - 100)))), tolerance = 1e-12)
})

# With no parameters to fit, the evidence is the log likelihood at the offset.
test_that("the vector maths agrees with R's far into the tails, on every instruction set", {
  eta <- c(-30, -8, -2, -0.3, 0, 1e-9, 0.5, 3, 6)
  counts <- c(0, 1, 2, 7, 9, 10, 11, 500, 1e6)
  for (simd in c("avx512", "avx2", "portable")) {
    for (i in seq_along(eta)) {
      likelihood <- function(y, family) {
        data <- data.frame(y, eta = eta[i])
        log_evidence(vi_glm(y ~ 0, data, family, offset = eta, control = vi_control(simd = simd)))
      }
      expect_equal(
        likelihood(0:1, binomial()),
        sum(plogis(c(-1, 1) * eta[i], log.p = TRUE)),
        tolerance = 1e-12
      )
      expect_equal(
        likelihood(0:1, binomial("probit")),
        sum(pnorm(c(-1, 1) * eta[i], log.p = TRUE)),
        tolerance = 1e-12
      )
      expect_equal(
        likelihood(0:1, binomial("cloglog")),
        pexp(exp(eta[i]), log.p = TRUE) - exp(eta[i]),
        tolerance = 1e-12
      )
      expect_equal(
        likelihood(counts[c(1, i)], poisson()),
        sum(dpois(counts[c(1, i)], exp(eta[i]), log = TRUE)),
        tolerance = 1e-12
      )
    }
  }
})
