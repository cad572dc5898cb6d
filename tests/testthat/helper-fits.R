# A small study with one response for each family. Wards nest in clinics, and raters cross both.
study <- withr::with_seed(1, {
  d <- data.frame(
    clinic = factor(rep(sprintf("c%02d", 1:20), each = 12)),
    ward = rep(1:3, 80),
    rater = factor(sample(letters[1:6], 240, TRUE)),
    x = rnorm(240),
    diet = factor(sample(c("low", "mid", "high"), 240, TRUE), c("low", "mid", "high")),
    hours = runif(240, 1, 4),
    trials = sample(2:9, 240, TRUE)
  )
  eta <- 0.6 *
    d$x +
    rnorm(20, sd = 0.7)[d$clinic] +
    rnorm(20, sd = 0.3)[d$clinic] * d$x +
    rnorm(6, sd = 0.4)[d$rater]
  d$y <- rnorm(240, 2 + eta, 0.6)
  d$count <- rpois(240, d$hours * exp(eta))
  d$wins <- rbinom(240, d$trials, plogis(eta))
  d$cost <- rgamma(240, 5, 5 / exp(eta))
  d$grade <- cut(
    eta + rlogis(240),
    c(-Inf, -1, 0.5, 2, Inf),
    c("poor", "fair", "good", "best"),
    ordered_result = TRUE
  )
  d
})

estimates <- function(fit) summary(fit)$parameters

# Two fits have the same medians, spreads and intervals, to within `within` of each spread.
expect_same_posterior <- function(fit, other, within = 1e-5) {
  expected <- estimates(other)
  testthat::expect_identical(dim(estimates(fit)), dim(expected))
  testthat::expect_lt(max(abs(estimates(fit) - expected) / expected[, "mad_sd"]), within)
}

expect_near <- function(object, expected, within) {
  testthat::expect_length(object, length(expected))
  testthat::expect_lt(max(abs(object - expected) / within), 1)
}

quietly_unreliable <- function(expr) suppressWarnings(expr, classes = "elbo_unreliable")

plain_draws <- function(fit, ...) unclass(posterior::as_draws_matrix(fit, ...))

log_sum_exp <- function(x) max(x) + log(sum(exp(x - max(x))))

# Some peers warn as they load, about their own use of other packages.
skip_without <- function(...) {
  for (package in c(...)) {
    suppressWarnings(testthat::skip_if_not_installed(package))
  }
}
