test_that("predictions do not depend on units, origins, contrasts or bases", {
  d <- transform(study, year = 2000 + 4 * x, tiny = x / 1e8, large = 1e9 + 1e6 * y)
  fit <- vi_glm(y ~ poly(x, 2) + diet + (x | clinic), d)
  others <- list(
    vi_glm(y ~ year + I(year^2) + diet + (year | clinic), d),
    vi_glm(y ~ 0 + diet + tiny + I(tiny^2) + (tiny | clinic), d),
    vi_glm(y ~ poly(x, 2) + diet + (x | clinic), d, contrasts = list(diet = "contr.sum"))
  )
  for (other in others) {
    expect_near(predict(other), predict(fit), 1e-6)
    expect_near(log_evidence(other), log_evidence(fit), 1e-6)
  }
  expect_near((predict(update(fit, large ~ .)) - 1e9) / 1e6, predict(fit), 1e-6)
})

test_that("weights give the posterior of the rows that they stand for", {
  long <- study[rep(1:240, study$ward), ]
  # Quasi-random draws meet slightly different proposals, so agreement is to Monte Carlo error.
  expect_same_posterior(
    vi_glm(count ~ x + (1 | clinic), study, poisson(), weights = ward),
    vi_glm(count ~ x + (1 | clinic), long, poisson()),
    0.05
  )
  counts <- vi_glm(cbind(wins, trials - wins) ~ x + (1 | clinic), study, binomial())
  shares <- vi_glm(wins / trials ~ x + (1 | clinic), study, binomial(), weights = trials)
  expect_same_posterior(shares, counts)
  expect_equal(log_evidence(shares), log_evidence(counts))
})

test_that("precision weights are lm()'s, in any units", {
  fit <- vi_glm(y ~ x, study, weights = 1e6 * trials)
  peer <- lm(y ~ x, study, weights = 1e6 * trials)
  expect_equal(sigma(fit), sigma(peer), tolerance = 0.01)
  expect_equal(vcov(fit), vcov(peer), tolerance = 0.03)
  expect_equal(predict(fit), predict(vi_glm(y ~ x, study, weights = trials)))
})

test_that("rows of weight zero take no part, yet have predictions", {
  d <- transform(study, w = as.numeric(clinic != "c01"))
  fit <- vi_glm(count ~ x + (1 | clinic), d, poisson(), weights = w)
  expect_same_posterior(fit, vi_glm(count ~ x + (1 | clinic), d, poisson(), subset = w > 0))
  expect_identical(nobs(fit), 228L)
  expect_equal(predict(fit)[1:12], predict(fit, re.form = NA)[1:12])
})

test_that("redundant columns are dropped with a message", {
  d <- transform(study, fahrenheit = 32 + 1.8 * x, same = 7)
  expect_message(
    fit <- vi_glm(y ~ x + fahrenheit + same, d),
    "fahrenheit.*same",
    class = "elbo_dropped_columns"
  )
  expect_same_posterior(fit, vi_glm(y ~ x, d))
  expect_equal(predict(fit, d[1:3, ]), predict(vi_glm(y ~ x, d))[1:3])
})

test_that("a response with no events has a posterior near zero", {
  for (family in c("poisson", "binomial")) {
    expect_lt(median(fitted(vi_glm(y ~ x, transform(study, y = 0), family))), 0.005)
  }
})
