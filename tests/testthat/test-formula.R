test_that("spellings of one group structure give one posterior", {
  d <- transform(study, unit = paste(clinic, ward))
  nested <- vi_glm(y ~ x + (1 | clinic / ward), d)
  expect_same_posterior(nested, vi_glm(y ~ x + (1 | clinic) + (1 | unit), d))
  expect_same_posterior(nested, vi_glm("y ~ ((1 | clinic) + x) + (1 | clinic:ward)", d))
  expect_identical(rownames(ranef(nested)$`clinic:ward`)[1:2], c("c01_1", "c01_2"))
  expect_same_posterior(
    vi_glm(y ~ x + (x || clinic), d),
    vi_glm(y ~ x + (1 | clinic) + (0 + x | clinic), d)
  )
  expect_same_posterior(
    vi_glm(y ~ . - clinic + (1 | clinic), d[c("y", "x", "clinic")]),
    vi_glm(y ~ x + (1 | clinic), d)
  )
})

test_that("the fixed part is the one that glm() would build", {
  formulas <- c(
    y ~ x * diet,
    y ~ 0 + diet + x,
    y ~ poly(x, 2) + I(hours > 2 | x > 0),
    y ~ hours - 1,
    y ~ x:hours
  )
  for (formula in formulas) {
    fit <- vi_glm(formula, study)
    peer <- coef(summary(glm(formula, data = study)))
    expect_named(fixef(fit), rownames(peer))
    expect_near(fixef(fit), peer[, 1], 0.05 * peer[, 2])
  }
  expect_named(
    fixef(vi_glm(y ~ (1 | clinic) + diet - 1, study)),
    c("dietlow", "dietmid", "diethigh")
  )
  expect_length(fixef(vi_glm(y ~ 0 + (1 | clinic), study)), 0)
})

test_that("malformed group terms are quoted back", {
  expect_error(
    vi_glm(y ~ x * (1 | clinic), study),
    "x * (1 | clinic)",
    fixed = TRUE,
    class = "elbo_bad_formula"
  )
  expect_error(vi_glm(y ~ (1 | 1), study), "(1 | 1)", fixed = TRUE, class = "elbo_bad_formula")
  expect_error(
    vi_glm(y ~ (1 | clinic) + (x | clinic), study),
    "more than one term",
    class = "elbo_bad_formula"
  )
  expect_error(vi_glm(y ~ (0 | clinic), study), "no columns", class = "elbo_bad_formula")
  expect_error(vi_glm(~x, study), "formula", class = "elbo_bad_argument")
})

test_that("a fit keeps what its formula needs, and nothing else of its caller", {
  analyse <- function(degree) {
    ballast <- numeric(1e6)
    list(vi_glm(y ~ poly(x, degree) + (x | clinic), study), length(ballast))[[1]]
  }
  environment(analyse) <- list2env(list(study = study), parent = asNamespace("elbo"))
  saved <- serialize(analyse(2), NULL)
  expect_lt(length(saved), 2e6)
  expect_equal(predict(unserialize(saved), study[3:4, ]), predict(analyse(2))[3:4])
})
