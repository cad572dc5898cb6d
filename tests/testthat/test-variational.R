# A Gaussian with unequal scales and correlation 0.8, for which every optimum is known.
correlated <- list(m = c(1, -2), S = outer(c(1, 10), c(1, 10)) * matrix(c(1, 0.8, 0.8, 1), 2))

uncorrected <- function(
  approx,
  divergence = "kl",
  ...,
  block = quote(x ~ multi_normal(m, S)),
  data = correlated
) {
  quietly_unreliable(vi_blackbox(
    block,
    data,
    approx = approx,
    divergence = divergence,
    control = vi_control(correct = FALSE, ...)
  ))
}

gaussian_truth <- function(share) cbind(c(`x[1]` = 1, `x[2]` = -2), share * c(1, 10))

test_that("every family, estimator and optimiser reaches the optimum of KL(q||p)", {
  withr::local_seed(1)
  settings <- rbind(
    c("reparam", "lbfgs"),
    expand.grid(c("reparam", "score"), c("natural", "adam", "sgd"), stringsAsFactors = FALSE)
  )
  for (approx in c("meanfield", "lowrank", "fullrank", "flow")) {
    for (i in seq_len(nrow(settings))) {
      fit <- uncorrected(approx, estimator = settings[i, 1], optimizer = settings[i, 2])
      share <- if (approx == "meanfield") 0.6 else 1
      expect_true(vi_diagnostics(fit)$converged)
      expect_moments(fit, gaussian_truth(share), 0.12)
      expect_near(elbo(fit), log(share), 0.04)
      expect_identical(vi_diagnostics(fit)$reliable, approx != "meanfield")
    }
  }
})

# The variance v of each factor is that of q^alpha p^(1 - alpha).
test_that("Renyi's alpha moves a mean-field q from the conditional to the marginal variance", {
  withr::local_seed(1)
  for (alpha in c(0, 0.25, 0.5, 0.8, 2)) {
    gap <- function(v) {
      solve(alpha * diag(2) / v + (1 - alpha) * solve(cov2cor(correlated$S)))[1, 1] - v
    }
    share <- sqrt(uniroot(gap, if (alpha < 1) c(0.3, 1.1) else c(0.2, 0.36))$root)
    expect_moments(uncorrected("meanfield", alpha), gaussian_truth(share), 0.08)
    if (alpha < 1) {
      expect_moments(
        uncorrected("meanfield", alpha, optimizer = "adam"),
        gaussian_truth(share),
        0.12
      )
    }
  }
})

test_that("stochastic optimisers travel from a mode to a distant optimum, past steps that fail", {
  withr::local_seed(1)
  # For the log of a gamma(a) variable, the best normal has variance 1 / a and mean log(a) - 1 / (2 a).
  block <- list(x ~ flat(), quote(target(0.3 * x - exp(x))))
  for (optimizer in c("natural", "adam", "sgd")) {
    fit <- uncorrected("meanfield", optimizer = optimizer, block = block)
    expect_moments(fit, rbind(x = c(log(0.3) - 1 / 0.6, sqrt(1 / 0.3))), 0.1)
  }
  walled <- function(x) if (abs(x) > 3.2) NaN else -x^2 / 2
  fit <- vi_density(walled, c(x = 0), function(x) -x, control = vi_control(optimizer = "adam"))
  expect_moments(fit, rbind(x = 0:1))
})

test_that("a flow follows skew and a funnel, where a Gaussian can't", {
  withr::local_seed(1)
  block <- list(v ~ gamma(2, 1), x[2] ~ normal(0, v))
  bounds <- vapply(
    c("fullrank", "flow"),
    function(approx) elbo(uncorrected(approx, block = block)),
    0
  )
  expect_lt(bounds[1], -0.4)
  expect_near(bounds[2], 0, 0.05)
  expect_near(elbo(uncorrected("flow", "forward", block = block)), 0, 0.08)
})

test_that("subsampled rows give the answer of all rows", {
  withr::local_seed(1)
  d <- data.frame(x = rnorm(5000))
  d$y <- rbinom(5000, 1, plogis(d$x))
  fit <- uncorrected(
    "fullrank",
    batch_size = 100,
    block = list(b[2] ~ flat(), y ~ bernoulli(plogis(b[1] + b[2] * x))),
    data = d
  )
  expect_moments(
    fit,
    `rownames<-`(coef(summary(glm(y ~ x, binomial, d)))[, 1:2], c("b[1]", "b[2]")),
    0.1
  )
})

test_that("each gradient estimator is unbiased, and its devices lower its variance", {
  graph <- trace_block(quote(x[5] ~ normal(1, 2)))$graph
  steps <- function(estimator, devices) {
    elbo:::core_gradient_draws(
      graph,
      numeric(5),
      rep(1.5, 5),
      list(alpha = 1, estimator = estimator, seed = 1),
      1:4 %in% devices,
      4000,
      test_engine()
    )
  }
  for (case in list(list("reparam", NULL, 1), list("score", NULL, 3:4), list("score", 4, 3:4))) {
    gradients <- lapply(case[-1], steps, estimator = case[[1]])
    for (each in gradients) {
      expect_near(
        colMeans(each),
        rep(c(1.5 / 4, 1 - 1.5^2 / 4), each = 5),
        4.5 * apply(each, 2, sd) / sqrt(4000) + 1e-9
      )
    }
    expect_true(all(diff(vapply(gradients, function(each) sum(apply(each, 2, var)), 0)) < 0))
  }
  # Mirrored draws cancel all the noise of a Gaussian's means.
  expect_near(steps("reparam", 2)[, 1], rep(1.5 / 4, 4000), 1e-12)
})

test_that("settings that have no meaning are refused by name", {
  expect_error(
    uncorrected("meanfield", estimator = "score", optimizer = "lbfgs"),
    "score function",
    class = "elbo_bad_argument"
  )
  expect_error(
    uncorrected("meanfield", "forward", batch_size = 10),
    "batch_size",
    class = "elbo_bad_argument"
  )
  expect_error(uncorrected("structured"), "approx", class = "elbo_bad_argument")
  expect_error(
    uncorrected("flow", block = quote(x[51] ~ normal(0, 1))),
    "up to 50",
    class = "elbo_too_large"
  )
  expect_error(
    vi_glm(dist ~ speed, cars, control = vi_control(optimizer = "adam")),
    "optimizer",
    class = "elbo_bad_argument"
  )
})
