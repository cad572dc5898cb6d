# The sparse method for crossed factors, against dense algebra. test-nuts.R compares it with NUTS.

ratings <- withr::with_seed(1, {
  d <- data.frame(
    user = sample(300, 6000, TRUE),
    item = sample(120, 6000, TRUE),
    day = sample(110, 6000, TRUE),
    site = sample(5, 6000, TRUE),
    x = rnorm(6000)
  )
  eta <- with(
    d,
    x / 2 + rnorm(300)[user] + rnorm(120, sd = 0.6)[item] + rnorm(120, sd = 0.4)[item] * x
  )
  eta <- eta + rnorm(110, sd = 0.4)[d$day] + rnorm(5, sd = 0.5)[d$site]
  transform(d, y = rnorm(6000, eta), liked = rbinom(6000, 1, plogis(eta)))
})

expect_like_dense <- function(formula, family = gaussian(), ...) {
  fit <- function(crossed) {
    vi_glm(formula, ratings, family, ..., control = vi_control(crossed = crossed))
  }
  dense <- fit("dense")
  sparse <- fit("auto")
  testthat::expect_gt(length(sparse$structure$sparse), 0)
  own <- plain_draws(sparse, ndraws = 8000)
  exact <- plain_draws(dense, ndraws = 8000)
  sds <- apply(exact, 2, sd)
  expect_near(colMeans(own), colMeans(exact), 0.1 * sds)
  expect_near(apply(own, 2, sd), sds, 0.1 * sds)
  for (rows in list(ratings[1:50, ], ratings)) {
    own <- predict(sparse, rows, se.fit = TRUE)
    exact <- predict(dense, rows, se.fit = TRUE)
    expect_near(own$fit, exact$fit, 0.1 * exact$se.fit)
    expect_near(own$se.fit, exact$se.fit, 0.1 * exact$se.fit)
  }
  expect_near(log_evidence(sparse), log_evidence(dense), 1)
}

test_that("two sparse factors, a slope and a small factor give the dense Gaussian answer", {
  skip_without("posterior")
  withr::local_seed(1)
  expect_like_dense(y ~ x + (1 | user) + (x | item) + (1 | day) + (1 | site))
})

test_that("binary rows give the dense answer", {
  skip_without("posterior")
  withr::local_seed(1)
  expect_like_dense(liked ~ x + (1 | user) + (1 | item), binomial())
})

test_that("mean-field fits agree, and so do any threads", {
  fit <- function(..., approx = "auto") {
    vi_glm(
      liked ~ x + (1 | user) + (1 | item),
      ratings,
      binomial(),
      approx = approx,
      control = vi_control(...)
    )
  }
  expect_identical(fit(threads = 1)$posterior, fit(threads = 3)$posterior)
  quietly_unreliable(expect_same_posterior(
    fit(approx = "meanfield"),
    fit(approx = "meanfield", crossed = "dense"),
    0.1
  ))
})

test_that("a fit holds nothing of the size of levels by levels", {
  withr::local_seed(1)
  d <- data.frame(a = sample(6000, 4e4, TRUE), b = sample(5000, 4e4, TRUE))
  d$y <- rnorm(4e4, rnorm(6000)[d$a] + rnorm(5000, sd = 0.5)[d$b])
  fit <- vi_glm(y ~ (1 | a) + (1 | b), d)
  table <- estimates(fit)
  expect_near(table[, "median"], c(0, 1, 0.5, 1), 4 * table[, "mad_sd"])
  expect_lt(object.size(fit), 1e7)
})

# Hamiltonian moves give these scales twice the spread that the sparse method does.
test_that("two crossed factors with two binary rows a level are not trusted", {
  withr::local_seed(1)
  d <- data.frame(a = rep(1:300, 2), b = sample(rep(1:300, 2)))
  d$y <- rbinom(600, 1, plogis(rnorm(300, sd = 5)[d$a] + rnorm(300, sd = 5)[d$b]))
  # So few iterations rule out the black-box route.
  expect_warning(
    vi_glm(y ~ (1 | a) + (1 | b), d, binomial(), control = vi_control(max_iter = 99)),
    "crossed",
    class = "elbo_unreliable"
  )
})

test_that("levels that few rows link are solved densely, if that is cheap", {
  withr::local_seed(1)
  d <- data.frame(worker = rep(1:400, each = 4))
  d$firm <- ifelse(runif(1600) < 0.2, sample(120, 1600, TRUE), sample(120, 400, TRUE)[d$worker])
  d$y <- rnorm(1600, rnorm(400)[d$worker] + rnorm(120, sd = 0.7)[d$firm], 0.3)
  model <- y ~ (1 | worker) + (1 | firm)
  expect_same_posterior(vi_glm(model, d), vi_glm(model, d, control = vi_control(crossed = "dense")))
})
