# Given tau, the schools are a Gaussian model, which leaves one dimension to integrate.
schools_truth <- local({
  tau <- seq(0.005, 150, by = 0.01)
  variance <- outer(tau^2, schools$sigma^2, "+")
  precision <- rowSums(1 / variance) + 1 / 25
  mu <- drop((1 / variance) %*% schools$y) / precision
  joint <- 2 *
    dcauchy(tau, 0, 5) /
    sqrt(25 * precision) *
    exp(
      (mu^2 * precision - drop((1 / variance) %*% schools$y^2) - rowSums(log(2 * pi * variance))) /
        2
    )
  moments <- function(mean, variance) {
    first <- weighted.mean(mean, joint)
    c(first, sqrt(weighted.mean(mean^2 + variance, joint) - first^2))
  }
  kept <- tau^2 / variance[, 1]
  list(
    evidence = log(sum(joint) * 0.01),
    moments = rbind(
      mu = moments(mu, 1 / precision),
      tau = moments(tau, 0),
      `theta[1]` = moments(kept * 28 + (1 - kept) * mu, kept * 225 + (1 - kept)^2 / precision)
    )
  )
})

centred_schools <- list(
  mu ~ normal(0, 5),
  tau ~ cauchy(0, 5, lower = 0),
  theta[J] ~ normal(mu, tau),
  y ~ normal(theta, sigma)
)

test_that("centred and non-centred hierarchies both give the exact posterior", {
  withr::local_seed(1)
  non_centred <- c(centred_schools[-3], z[J] ~ normal(0, 1), quote(theta <- mu + tau * z))
  for (fit in list(
    vi_blackbox(centred_schools, schools),
    vi_blackbox(non_centred, schools, keep = "theta")
  )) {
    expect_moments(fit, schools_truth$moments, 0.06)
    expect_near(log_evidence(fit), schools_truth$evidence, 0.02)
    expect_lt(elbo(fit), log_evidence(fit))
  }
})

test_that("both spellings agree with vi_glm() where the data are strong and the groups many", {
  withr::local_seed(1)
  d <- data.frame(g = factor(rep(1:320, each = 4)))
  d$y <- rpois(1280, exp(2 + rnorm(320)[d$g]))
  exact <- plain_draws(vi_glm(y ~ (1 | g), d, poisson()))[, 1:3]
  shared <- list(
    a ~ normal(log(mean(y)), 2.5),
    s ~ student_t(3, 0, 2.5, lower = 0),
    y ~ poisson(exp(a + u[g]))
  )
  for (own in list(list(u[g] ~ normal(0, s)), list(z[g] ~ normal(0, 1), quote(u <- s * z)))) {
    fit <- vi_blackbox(c(shared, own), d, keep = "u")
    expect_identical(vi_diagnostics(fit)$correction, "moves")
    expect_moments(
      fit,
      `rownames<-`(cbind(colMeans(exact), apply(exact, 2, sd)), c("a", "s", "u[1]")),
      0.12
    )
  }
})

test_that("a funnel, a banana, a ring and separated modes are right, or are flagged", {
  skip_on_cran()
  targets <- list(
    list(
      quote({
        v ~ normal(0, 3)
        x[4] ~ flat()
        target(dnorm(x, 0, exp(v / 2), log = TRUE))
      }),
      v = c(0, 3)
    ),
    list(
      list(a ~ normal(0, 1), b ~ flat(), quote(target(dnorm(b, a^2, 0.2, log = TRUE)))),
      a = 0:1,
      b = c(1, sqrt(2.04))
    ),
    list(
      list(z[2] ~ flat(), quote(target(dnorm(sqrt(sum(z^2)), 5, 0.3, log = TRUE)))),
      `z[1]` = c(0, 3.555)
    ),
    list(quote(z ~ mixture(c(0.7, 0.3), normal(0, 1), normal(25, 0.5))), z = c(7.5, sqrt(132.025))),
    list(
      list(
        z[5] ~ flat(),
        quote(target(log_sum_exp(
          sum(dnorm(z, -4, 1, log = TRUE)),
          sum(dnorm(z, 5, 0.6, log = TRUE))
        )))
      ),
      `z[1]` = c(0.5, sqrt(20.93))
    )
  )
  trusted <- 0
  for (seed in 1:2) {
    for (target in targets) {
      fit <- withr::with_seed(seed, quietly_unreliable(vi_blackbox(target[[1]])))
      if (vi_diagnostics(fit)$reliable) {
        expect_moments(fit, do.call(rbind, target[-1]), 0.15)
      }
      trusted <- trusted + vi_diagnostics(fit)$reliable
    }
  }
  expect_gte(trusted, 9)
})

test_that("an improper posterior, and one with too many modes, are flagged", {
  skip_on_cran()
  withr::local_seed(1)
  separated <- list(y = c(0, 0, 1, 1), x = c(-2, -1, 1, 2))
  expect_warning(
    vi_blackbox(list(a ~ flat(), y ~ bernoulli(plogis(a * x))), separated),
    class = "elbo_warning"
  )
  expect_warning(
    vi_blackbox(quote(z[5] ~ mixture(c(0.5, 0.5), normal(-4, 0.5), normal(4, 0.5)))),
    "many modes"
  )
})

test_that("discrete parameters have the posterior that enumeration gives", {
  withr::local_seed(1)
  y <- c(1, 0, 2, 1, 4, 6, 3, 5)
  block <- quote({
    change ~ categorical(rep(1 / 8, 8))
    rate[2] ~ gamma(2, 1)
    y ~ poisson(ifelse(seq_along(y) < change, rate[1], rate[2]))
  })
  part <- function(y) lgamma(2 + sum(y)) - (2 + sum(y)) * log(1 + length(y)) - sum(lfactorial(y))
  joint <- vapply(1:8, function(k) exp(part(y[1:8 < k]) + part(y[1:8 >= k])) / 8, 0)
  fit <- vi_blackbox(block, list(y = y))
  expect_near(tabulate(plain_draws(fit)[, "change"], 8) / 4000, joint / sum(joint), 0.04)
  expect_near(log_evidence(fit), log(sum(joint)), 0.05)
  expect_identical(summary(fit)$parameters["change", "median"], 5)

  # Independent labels, whose mean-field q is exact.
  latent <- list(z[3] ~ bernoulli(0.3), y ~ normal(c(0, 2)[z + 1], 1))
  fit <- vi_blackbox(latent, list(y = 0:2), control = vi_control(correct = FALSE))
  expect_near(colMeans(plain_draws(fit)), plogis(qlogis(0.3) + 2 * 0:2 - 2), 0.03)
})

test_that("a fit follows set.seed(), and does not depend on threads", {
  fit <- function(...) {
    withr::with_seed(
      1,
      vi_blackbox(quote(x[60] ~ gamma(3, 1)), control = vi_control(...))
    )$posterior
  }
  expect_identical(fit(threads = 1), fit(threads = 2))
})

test_that("the shared methods work, also on a saved fit", {
  withr::local_seed(1)
  d <- data.frame(county = rep(c("north", "south, east", "10"), 4), y = rnorm(12, 1:3))
  file <- withr::local_tempfile()
  saveRDS(
    vi_blackbox(list(a[county] ~ normal(0, 5), b[40] ~ normal(0, 1), y ~ normal(a[county], 1)), d),
    file
  )
  fit <- readRDS(file)
  expect_near(
    summary(fit)$parameters["a[south, east]", "median"],
    sum(d$y[d$county == "south, east"]) / 4.04,
    0.03
  )
  expect_output(print(fit), "Parameters: a\\[3\\], b\\[40\\]\nObserved: +y.*30 more elements")
  expect_named(posterior::as_draws_rvars(fit)$a, c("10", "north", "south, east"))
  for (type in c("intervals", "densities", "trace")) {
    expect_s3_class(ggplot2::ggplot_gtable(ggplot2::ggplot_build(plot(fit, type))), "gtable")
  }
})

test_that("predictions and log likelihoods are right on fitted and on new data", {
  withr::local_seed(1)
  block <- quote({
    b[2] ~ flat()
    x <- scale(speed)
    dist ~ normal(b[1] + b[2] * x, 15)
  })
  fit <- vi_blackbox(block, cars)
  new <- data.frame(speed = c(30, 31, 40), dist = 100)
  classical <- predict(lm(dist ~ speed, cars), new, se.fit = TRUE, scale = 15)
  spread <- sqrt(classical$se.fit^2 + 225)
  simulated <- posterior_predict(fit, new["speed"], ndraws = 10000)
  expect_near(c(colMeans(simulated), apply(simulated, 2, sd)), c(classical$fit, spread), 0.7)
  expect_near(
    log(colMeans(exp(log_lik(fit, new)))),
    dnorm(100, classical$fit, spread, log = TRUE),
    0.06
  )
  expect_error(log_lik(fit, new["speed"]), "must hold `dist`")
  expect_error(posterior_predict(fit, data.frame(dist = 1:50)), "must hold `speed`")

  skip_if_not_installed("loo")
  ordinary <- lm(dist ~ speed, cars)
  left <- 1 - hatvalues(ordinary)
  exact <- sum(dnorm(residuals(ordinary) / left, 0, 15 / sqrt(left), log = TRUE))
  expect_near(loo::loo(fit)$estimates["elpd_loo", 1], exact, 0.15)
})

test_that("categories, mixtures, vectors and observations in loops are simulated from their distributions", {
  withr::local_seed(1)
  block <- quote({
    m ~ normal(0, 1e-3)
    a ~ categorical(c(0.2, 0.8))
    b ~ ordered_logistic(m + 1, c(0, 1))
    c ~ mixture(c(0.25, 0.75), normal(m, 1), normal(4, 1))
    d ~ multi_normal(c(m, 3), diag(2))
    e ~ dirichlet(c(1, 3))
    for (i in 1:2) {
      f[i] ~ poisson(i + m)
    }
  })
  fit <- vi_blackbox(block, list(a = 1, b = 2, c = 0, d = 1:2, e = c(0.5, 0.5), f = 0:1))
  expected <- c(1.8, 1.5 + plogis(1), 3, 0, 3, 0.25, 0.75, 1, 2)
  expect_near(colMeans(posterior_predict(fit, ndraws = 10000)), expected, 0.07)
  expect_identical(colnames(log_lik(fit, response = c("d", "f"))), c("d", "f[1]", "f[2]"))
})

test_that("a random walk has the posterior that the Kalman filter gives", {
  skip_on_cran()
  withr::local_seed(1)
  y <- c(Nile)[1:50]
  block <- list(
    s ~ normal(0, 100, lower = 0),
    x1 ~ normal(1000, 500),
    e[49] ~ normal(0, s),
    y ~ normal(cumsum(c(x1, e)), 120)
  )
  grid <- 1:250
  joint <- vapply(
    grid,
    function(s) {
      covariance <- 500^2 + s^2 * outer(0:49, 0:49, pmin) + diag(120^2, 50)
      dnorm(s, 0, 100, log = TRUE) -
        (mahalanobis(y, rep(1000, 50), covariance) + c(determinant(covariance)$modulus)) / 2
    },
    0
  )
  truth <- cov.wt(cbind(grid), exp(joint - max(joint)), method = "ML")
  expect_moments(vi_blackbox(block, list(y = y)), rbind(s = c(truth$center, sqrt(truth$cov))), 0.12)
})

test_that("unknown probabilities are normalised", {
  withr::local_seed(1)
  fit <- vi_blackbox(
    list(odds ~ flat(), k ~ categorical(exp(c(0, odds)))),
    list(k = rep(1:2, c(10, 30)))
  )
  expect_moments(fit, rbind(odds = c(digamma(30) - digamma(10), sqrt(trigamma(30) + trigamma(10)))))
})

test_that("slips that would otherwise pass in silence are named", {
  withr::local_seed(1)
  d <- data.frame(g = rep(c("a", "b"), each = 20), y = rep(c(10, 30), each = 20))
  fit <- vi_blackbox(list(a[2] ~ flat(), y ~ normal(a[match(g, unique(g))], 1)), d)
  expect_near(mean(posterior_predict(fit, d[40, ])), 30, 0.1)
  expect_error(posterior_predict(fit, data.frame(G = "a")), "none of the model's variables")
  centred <- vi_blackbox(list(b ~ normal(0, 1), y ~ normal(b * ave(y, g), 1), quote(target(b))), d)
  expect_error(posterior_predict(centred, d[1, ]), "other rows")
  expect_warning(log_lik(centred), class = "elbo_partial_likelihood")
  expect_warning(
    vi_blackbox(list(m ~ normal(0, 1), Y ~ normal(m, 1)), d),
    class = "elbo_unobserved"
  )
  expect_error(
    vi_density(function(x) sum((x - 1)^2), c(0, 0)),
    "change its sign",
    class = "elbo_numerical_failure"
  )
})
