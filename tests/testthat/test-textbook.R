textbook <- vi_control(correct = FALSE, tolerance = 1e-8)

test_that("coordinate ascent never lowers the bound, for any family", {
  models <- list(
    list(y ~ x + (x | clinic) + (1 | rater), gaussian()),
    list(cbind(wins, trials - wins) ~ x + (1 | clinic / ward), binomial()),
    list(count ~ x + (1 | clinic), poisson()),
    list(count ~ x + (1 | clinic), negbinomial()),
    list(cost ~ x + (1 | clinic), Gamma("log")),
    list(grade ~ x + (1 | clinic), cumulative())
  )
  for (model in models) {
    fit <- quietly_unreliable(vi_glm(model[[1]], study, model[[2]], approx = "meanfield"))
    trace <- vi_diagnostics(fit)$trace
    expect_true(vi_diagnostics(fit)$converged)
    expect_gt(length(trace), 2)
    expect_true(all(diff(trace) >= 0))
    expect_identical(elbo(fit), trace[length(trace)])
    expect_lt(elbo(fit), log_evidence(fit))
  }
})

test_that("a mean-field fit has the conditional variances, and says that it is too narrow", {
  skip_if_not_installed("posterior")
  withr::local_seed(1)
  expect_warning(
    fit <- vi_glm(y ~ (1 | clinic), study, approx = "meanfield"),
    "b_Intercept.*true spread",
    class = "elbo_unreliable"
  )
  draws <- plain_draws(fit, ndraws = 20000)
  row_precision <- mean(draws[, "sigma"]^-2)
  effect_precision <- 12 * row_precision + mean(draws[, "sd_clinic__Intercept"]^-2)
  expect_equal(vcov(fit)[[1]], 1 / (240 * row_precision + (2.5 * sd(study$y))^-2), tolerance = 0.01)
  expect_equal(
    c(attr(ranef(fit)$clinic, "postVar")),
    rep(1 / effect_precision, 20),
    tolerance = 0.01
  )
  expect_lt(abs(cor(draws[, "b_Intercept"], draws[, "r_clinic[c01,Intercept]"])), 0.04)
  expect_false(vi_diagnostics(fit)$reliable)
})

test_that("a mean-field fit with no groups is good enough to pass", {
  expect_true(vi_diagnostics(vi_glm(y ~ x, study, approx = "meanfield"))$reliable)
})

test_that("KL(q||p) finds the best Gaussian, and KL(p||q) nearly the true moments", {
  y <- c(0, 1, 0, 0)
  log_joint <- function(a) sum(y) * a - 4 * exp(a) + dnorm(a, log(mean(y)), 2.5, log = TRUE)
  bound <- function(q) {
    log_joint(q[1]) -
      4 * exp(q[1]) * expm1(q[2]^2 / 2) -
      q[2]^2 / 12.5 +
      log(q[2]) +
      log(2 * pi * exp(1)) / 2
  }
  best <- optim(c(-2, 1), bound, control = list(fnscale = -1, reltol = 1e-14))
  fit <- function(divergence) {
    quietly_unreliable(vi_glm(
      y ~ 1,
      data.frame(y),
      poisson(),
      divergence = divergence,
      control = textbook
    ))
  }

  reverse <- fit("kl")
  expect_near(c(fixef(reverse), sqrt(vcov(reverse)), elbo(reverse)), c(best$par, best$value), 2e-3)
  expect_identical(fixef(fit(1)), fixef(reverse))

  a <- seq(-15, 4, 0.01)
  truth <- cov.wt(cbind(a), exp(log_joint(a)), method = "ML")
  forward <- fit("forward")
  expect_near(
    c(fixef(forward), sqrt(vcov(forward))),
    c(truth$center, sqrt(truth$cov)),
    c(0.02, 0.1)
  )
  expect_gt(vcov(forward)[[1]], vcov(reverse)[[1]])
  expect_near(elbo(forward), bound(c(fixef(forward), sqrt(vcov(forward)))), 2e-3)
})

test_that("approximations and divergences with no meaning here are refused by name", {
  expect_error(vi_glm(y ~ x, study, approx = "flow"), "flow", class = "elbo_bad_argument")
  expect_error(vi_glm(y ~ x, study, divergence = 0.5), "0.5", class = "elbo_bad_argument")
  expect_error(
    vi_glm(y ~ x, study, approx = "meanfield", divergence = "forward"),
    "forward",
    class = "elbo_bad_argument"
  )
})
