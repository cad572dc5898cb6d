# tools/robustness runs 10,000 of these.
test_that("random formulas, models and data give a sound fit or a classed error", {
  skip_on_cran()
  skip_without("mgcv", "tibble", "Matrix")
  results <- lapply(1:150, run_case)
  outcomes <- vapply(results, `[[`, "", "outcome")
  faults <- vapply(
    which(outcomes == "fault"),
    function(seed) paste(seed, results[[seed]]$detail),
    ""
  )
  expect_identical(faults, character())
  expect_gt(mean(outcomes == "sound"), 0.3)
})

test_that("a logical offset counts as zero or one", {
  expect_same_posterior(
    vi_glm(y ~ x, study, offset = hours > 2),
    vi_glm(y ~ x, study, offset = as.double(hours > 2))
  )
})

test_that("a regression with no parameters prints, and its evidence is its likelihood", {
  fit <- vi_glm(count ~ 0 + offset(log(hours)), study, poisson())
  expect_output(print(fit), "ELBO")
  expect_equal(
    log_evidence(fit),
    sum(dpois(study$count, study$hours, log = TRUE)),
    tolerance = 1e-6
  )
})

test_that("a regression whose scale overflows is refused", {
  separated <- data.frame(y = rep(0:1, each = 10), g = rep(1:4, each = 5))
  expect_error(
    vi_glm(y ~ (1 | g), separated, binomial(), prior = sd ~ gamma(2, 1e-300)),
    class = "elbo_error"
  )
})

test_that("a model whose observed statements are all skipped warns", {
  model <- quote({
    mu ~ normal(0, 1)
    for (i in 1:3) {
      if (y[i] > 9) y[i] ~ normal(mu, 1)
    }
  })
  expect_warning(vi_blackbox(model, list(y = 1:3)), "loops", class = "elbo_unobserved")
})

test_that("very overdispersed counts are simulated, with their mean", {
  withr::local_seed(1)
  fit <- vi_blackbox(
    {
      mu ~ lognormal(20, 0.01)
      y ~ neg_binomial_2(mu, 0.05)
    },
    list(y = c(0, 1e9))
  )
  expect_near(log(mean(posterior_predict(fit, ndraws = 20000))), 20, 0.1)
})

test_that("a call that the language can't take names its fault", {
  refused <- function(statement, text) {
    model <- bquote({
      mu ~ normal(0, 1)
      .(statement)
    })
    expect_error(
      vi_blackbox(model, list(y = 1:3, big = c(1, Inf, 2))),
      text,
      class = "elbo_bad_model"
    )
  }
  refused(quote(y ~ normal(pmax(mu, 1, 2), 1)), "pmax.*takes")
  refused(quote(y ~ normal(mu * big, 1)), "infinity")
  refused(quote(y ~ normal(mu, 1, lower = NA)), "lower")
})

test_that("malformed terms and columns are refused by name", {
  expect_error(vi_glm(y ~ x * 2, study), "valid model formula", class = "elbo_bad_formula")
  expect_error(vi_select(I(1e300 * y) ~ x, study), "too large", class = "elbo_bad_data")
  expect_error(vi_glm(y ~ y + x, study), "`y` is the response", class = "elbo_bad_formula")
  expect_error(vi_glm(y ~ offset(x, hours), study), "one argument", class = "elbo_bad_formula")
  expect_error(
    vi_glm(y ~ z, transform(study, z = x + 1i)),
    "`z` holds complex",
    class = "elbo_bad_data"
  )
  expect_error(
    vi_glm(y ~ diet, study, contrasts = list(diet = "none")),
    "diet",
    class = "elbo_bad_argument"
  )
})
