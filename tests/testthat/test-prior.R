# With sigma pinned by its prior, a Gaussian regression is conjugate.
conjugate <- function(x, y, mean, covariance, sigma) {
  precision <- solve(covariance) + crossprod(x) / sigma^2
  marginal <- x %*% covariance %*% t(x) + diag(sigma^2, length(y))
  list(
    moments = cbind(
      solve(precision, solve(covariance, mean) + crossprod(x, y) / sigma^2),
      sqrt(diag(solve(precision)))
    ),
    evidence = -(mahalanobis(y, x %*% mean, marginal) + c(determinant(2 * pi * marginal)$modulus)) /
      2
  )
}

expect_conjugate <- function(fit, truth) {
  expect_near(c(fixef(fit), sqrt(diag(vcov(fit)))), c(truth$moments), 0.02 * truth$moments[, 2])
  expect_near(log_evidence(fit), truth$evidence, 0.02)
}

pinned <- sigma ~ uniform(2.999, 3.001)

test_that("a name beats a class, and a prior applies to the coefficient as reported", {
  prior <- list(b ~ normal(0, 1), b_I(wt^2) ~ normal(2, 0.1), b_Intercept ~ normal(30, 2), pinned)
  x <- model.matrix(~ wt + I(wt^2), mtcars)
  fit <- vi_glm(mpg ~ wt + I(wt^2), mtcars, prior = prior)
  expect_conjugate(fit, conjugate(x, mtcars$mpg, c(30, 0, 2), diag(c(2, 1, 0.1)^2), 3))
  expect_identical(
    prior_summary(fit)$prior,
    c("normal(30, 2)", "normal(0, 1)", "normal(2, 0.1)", "uniform(2.999, 3.001)")
  )
  expect_equal(
    predict(fit, mtcars[rep(1:32, 40), ], se.fit = TRUE)$se.fit[1:32],
    sqrt(rowSums(x %*% vcov(fit) * x)),
    tolerance = 0.01
  )
})

test_that("the other coefficients keep their marginal default", {
  x <- model.matrix(~ wt + hp + qsec, mtcars)
  spread <- (2.5 * sd(mtcars$mpg))^2
  covariance <- diag(c(spread, 0.25, 0, 0))
  covariance[3:4, 3:4] <- spread * solve(cov(x[, -1]))[2:3, 2:3]
  uncentre <- rbind(c(1, -colMeans(x)[-1]), diag(4)[-1, ])
  truth <- conjugate(
    x,
    mtcars$mpg,
    uncentre %*% c(mean(mtcars$mpg), -1, 0, 0),
    uncentre %*% covariance %*% t(uncentre),
    3
  )
  expect_conjugate(
    vi_glm(mpg ~ wt + hp + qsec, mtcars, prior = list(b_wt ~ normal(-1, 0.5), pinned)),
    truth
  )
})

test_that("with priors, columns may be redundant and outnumber the rows", {
  withr::local_seed(1)
  d <- data.frame(y = rnorm(6), x = matrix(rnorm(48), 6))
  expect_error(vi_glm(y ~ ., d), "prior", class = "elbo_too_few_rows")
  fit <- vi_glm(y ~ ., d, prior = list(b ~ normal(0, 2), b_Intercept ~ normal(0, 2), pinned))
  expect_conjugate(fit, conjugate(model.matrix(y ~ ., d), d$y, numeric(9), diag(4, 9), 3))
})

test_that("a prior that can't apply is an error", {
  refused <- function(prior, message) {
    expect_error(vi_glm(y ~ x + (x | clinic), study, prior = prior), message, class = "elbo_error")
  }
  refused(b_z ~ normal(0, 1), "`b_z`, which matches nothing")
  refused(shape ~ exponential(1), "matches nothing")
  refused(list(b ~ normal(0, 1), b ~ normal(0, 2)), "two priors")
  refused(b ~ normal(0, -1), "must be positive")
  refused(b ~ poisson(1), "continuous")
  refused(cor ~ normal(0, 1), "lkj_corr")
  refused(sd ~ horseshoe(), "only coefficients")
  refused(sigma ~ uniform(-2, -1), "can't take any value")
  refused("normal", "list of formulas")
})

test_that("prior predictive draws have the moments that the priors imply", {
  withr::local_seed(1)
  prior <- list(
    b ~ normal(1, 2),
    b_Intercept ~ logistic(5, 1),
    sd ~ exponential(0.5),
    sigma ~ uniform(0, 3)
  )
  fit <- vi_glm(y ~ x + (x | clinic), study, prior = prior)
  draws <- prior_predict(fit, data.frame(x = c(0, 0, 2), clinic = c("c01", "c01", "c02")), 40000)
  expect_near(colMeans(draws), c(5, 5, 7), 0.15)
  shared <- pi^2 / 3 + 8
  expected <- c(shared + 3, shared, pi^2 / 3, shared + 3 + 16 + 32)
  expect_near(cov(draws)[c(1, 2, 3, 9)], expected, 0.06 * expected + 0.3)
  for (other in list(
    vi_glm(grade ~ s(x), study, cumulative()),
    vi_glm(diet ~ x, study, categorical(), prior = b ~ horseshoe())
  )) {
    expect_setequal(prior_predict(other, ndraws = 50), seq_along(other$response$categories))
  }
})
