counts <- vi_glm(count ~ x + (x | clinic) + (1 | rater), study, poisson(), offset = log(hours))

test_that("under weak priors, intervals are the classical ones", {
  fit <- vi_glm(y ~ x + diet, study, weights = trials)
  peer <- lm(y ~ x + diet, study, weights = trials)
  # Few rows take the route by draws, and many the route by moments.
  for (new in list(study[1:3, ], study[rep(1:240, 5), ])) {
    expect_near(
      predict(fit, new, interval = "credible"),
      predict(peer, new, interval = "confidence"),
      0.02
    )
    expect_near(
      predict(fit, new, interval = "prediction"),
      predict(peer, new, interval = "prediction", weights = ~trials),
      0.15
    )
  }
})

test_that("predictions are the summaries of the draws", {
  skip_if_not_installed("posterior")
  withr::local_seed(1)
  draws <- plain_draws(counts, ndraws = 20000)
  row <- study[30, ]
  weights <- setNames(
    c(1, row$x, 1, row$x, 1),
    c(
      "b_Intercept",
      "b_x",
      "r_clinic[c03,Intercept]",
      "r_clinic[c03,x]",
      sprintf("r_rater[%s,Intercept]", row$rater)
    )
  )
  rate <- row$hours * exp(draws[, names(weights)] %*% weights)
  expected <- c(mean(rate), quantile(rate, c(0.025, 0.975)))
  expect_near(predict(counts, row, "response", interval = "credible"), expected, 0.1 * sd(rate))
  expect_near(
    predict(counts, row[rep(1, 1001), ], "response", interval = "credible")[1, ],
    expected,
    0.2 * sd(rate)
  )
  expect_near(
    predict(counts, row, interval = "prediction")[-1],
    quantile(rpois(20000, rate), c(0.025, 0.975)),
    1.5
  )
})

test_that("a level with no events has a small rate, by either route", {
  d <- data.frame(rare = 1:2000 <= 20, y = c(rep(0, 20), rep(1:4, length.out = 1980)))
  fit <- vi_glm(y ~ rare, d, poisson())
  b <- seq(-120, 0, 0.01)
  truth <- weighted.mean(2.5 * exp(b), exp(-50 * exp(b)) * dnorm(b, 0, 2.5 / sd(d$rare)))
  expect_near(log(c(fitted(fit)[1], predict(fit, d[1, ], "response"))), rep(log(truth), 2), 0.3)
})

test_that("re.form chooses group terms", {
  fixed <- drop(cbind(1, study$x) %*% fixef(counts)) + log(study$hours)
  expect_equal(unname(predict(counts, study[c("x", "hours")], re.form = NA)), fixed)
  expect_equal(unname(predict(counts, re.form = ~0)), fixed)
  expect_equal(
    unname(predict(counts, re.form = ~ (1 | rater))),
    fixed + ranef(counts)$rater[study$rater, 1]
  )
  expect_error(predict(counts, re.form = ~ (1 | ward)), "re.form", class = "elbo_bad_argument")
})

test_that("a new level has no effect on the mean, and widens the interval", {
  fit <- vi_glm(y ~ x + (1 | clinic), study)
  new <- data.frame(x = 0, clinic = "elsewhere")
  expect_error(predict(fit, new), "elsewhere", class = "elbo_new_level")
  spread <- sqrt(vcov(fit)[1, 1] + VarCorr(fit)$clinic[1, 1])
  for (rows in c(1, 1001)) {
    predicted <- predict(fit, new[rep(1, rows), ], allow.new.levels = TRUE, se.fit = TRUE)
    expect_equal(predicted$fit[[1]], fixef(fit)[[1]])
    expect_equal(predicted$se.fit[[1]], spread, tolerance = 0.04)
  }
})

test_that("new data are checked, and rows with gaps give NA", {
  new <- study[1:4, ]
  new$x[2] <- NA
  new$clinic[3] <- NA
  expect_equal(predict(counts, new), replace(predict(counts)[1:4], 2:3, NA))
  expect_identical(predict(counts, new[0, ], "response"), setNames(numeric(), character()))
  expect_error(predict(counts, new[names(new) != "hours"]), "hours", class = "elbo_unknown_column")
  expect_error(predict(counts, transform(new, x = "1")), "x.*numeric", class = "elbo_bad_data")
  expect_error(predict(counts, new, levle = 0.9), "levle", class = "elbo_bad_argument")
  expect_error(
    predict(vi_glm(y ~ diet, study), data.frame(diet = "vegan")),
    "vegan",
    class = "elbo_new_level"
  )
})

test_that("binomial prediction intervals take their trials from the new data", {
  fit <- vi_glm(cbind(wins, trials - wins) ~ 1, study, binomial())
  bounds <- predict(fit, data.frame(trials = c(1, 20)), interval = "prediction")
  expect_near(
    bounds[, -1],
    c(0, qbinom(0.025, 20, bounds[1]) / 20, 1, qbinom(0.975, 20, bounds[1]) / 20),
    0.06
  )
})

test_that("ordinal predictions are MASS's", {
  skip_if_not_installed("MASS")
  fit <- vi_glm(grade ~ x, study, cumulative())
  peer <- MASS::polr(grade ~ x, study)
  for (new in list(study[1:5, ], study[rep(1:240, 5), ])) {
    expect_near(predict(fit, new, "response"), predict(peer, new, "probs"), 0.01)
    link <- predict(fit, new, se.fit = TRUE)
    expect_equal(unname(link$fit), new$x * fixef(fit)[["x"]])
    expect_equal(unname(link$se.fit), abs(new$x) * sqrt(vcov(fit)["x", "x"]), tolerance = 0.03)
  }
  expect_identical(colnames(fitted(fit)), levels(study$grade))
})
