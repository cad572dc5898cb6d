# If parameters are drawn from the prior and data from them, each one's rank in the exact posterior is
# uniform. tools/calibration runs the same check at length.

# Data sets by parameters: the share of each posterior that lies below the truth.
calibration_ranks <- function(sets, groups, each, family, respond, ...) {
  g <- rep(seq_len(groups), each = each)
  ranks <- lapply(seq_len(sets), function(set) {
    withr::local_seed(set)
    b <- rnorm(2, 0, c(1, 0.5))
    scale <- rgamma(1, 4, 2)
    u <- rnorm(groups, 0, scale)
    x <- rnorm(length(g), 1)
    fit <- vi_glm(
      y ~ x + (1 | g),
      data.frame(x, g, y = respond(b[1] + b[2] * x + u[g])),
      family,
      prior = list(b_Intercept ~ normal(0, 1), b ~ normal(0, 0.5), sd ~ gamma(4, 2)),
      control = vi_control(threads = 1),
      ...
    )
    truth <- c(b_Intercept = b[1], b_x = b[2], sd_g__Intercept = scale, `r_g[1,Intercept]` = u[1])
    draws <- unclass(posterior::as_draws_matrix(fit, ndraws = 1000, variable = names(truth)))
    colMeans(sweep(draws[, names(truth)], 2, truth, `<`))
  })
  do.call(rbind, ranks)
}

# Each limit is one that the exact posterior would break for one seed in a thousand.
expect_calibrated <- function(ranks) {
  covered <- rowMeans(abs(ranks - 0.5) < 0.45)
  coverage <- t.test(covered, mu = 0.9)$p.value
  # Neyman's smooth test, on the Legendre polynomials for bias and spread.
  z <- 2 * ranks - 1
  statistics <- nrow(z) * (3 * colMeans(z)^2 + 5 * colMeans((3 * z^2 - 1) / 2)^2)
  uniformity <- ncol(z) * pchisq(max(statistics), 2, lower.tail = FALSE)
  testthat::expect(
    min(coverage, uniformity) > 0.001,
    sprintf(
      "Coverage is %.0f%% (p = %.1g), and the ranks of %s have p = %.1g.",
      100 * mean(covered),
      coverage,
      names(which.max(statistics)),
      uniformity
    )
  )
}

few_counts <- function(...) {
  calibration_ranks(40, 5, 4, poisson(), function(eta) rpois(length(eta), exp(eta)), ...)
}

binary_pairs <- function(...) {
  calibration_ranks(60, 30, 2, binomial(), function(eta) rbinom(length(eta), 1, plogis(eta)), ...)
}

test_that("the default fit is calibrated for counts in a few groups", {
  skip_if_not_installed("posterior")
  expect_calibrated(few_counts())
})

test_that("the default fit is calibrated for pairs of binary rows", {
  skip_if_not_installed("posterior")
  expect_calibrated(binary_pairs())
})

test_that("the same check fails for mean-field fits", {
  skip_if_not_installed("posterior")
  ranks <- suppressWarnings(few_counts(approx = "meanfield"), classes = "elbo_warning")
  expect_failure(expect_calibrated(ranks))
})
