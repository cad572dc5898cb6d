slopes <- vi_glm(y ~ x + (x | clinic) + (1 | rater), study)

test_that("accessors agree with the draws", {
  skip_if_not_installed("posterior")
  withr::local_seed(1)
  for (fit in list(slopes, update(slopes, count ~ ., family = poisson()))) {
    draws <- plain_draws(fit, ndraws = 20000)
    effects <- as.data.frame(ranef(fit))
    drawn <- draws[, sprintf(
      "r_%s[%s,%s]",
      effects$grpvar,
      effects$grp,
      gsub("[()]", "", effects$term)
    )]
    # With 20,000 draws the standard errors are under 0.01 sd and 1%.
    expect_near(effects$condval, colMeans(drawn), 0.04 * effects$condsd)
    expect_near(effects$condsd, apply(drawn, 2, sd), 0.04 * effects$condsd)
    expect_near(
      attr(ranef(fit)$clinic, "postVar")[1, 2, 1],
      cov(drawn[, 1], drawn[, 21]),
      0.04 * prod(effects$condsd[c(1, 21)])
    )
    expect_equal(vcov(fit), cov(draws[, 1:2]), tolerance = 0.04, ignore_attr = TRUE)
    scales <- draws[, c(
      "sd_clinic__Intercept",
      "sd_clinic__x",
      "cor_clinic__Intercept__x",
      "sd_rater__Intercept"
    )]
    expect_near(as.data.frame(VarCorr(fit))$sdcor[1:4], colMeans(scales), 0.01)
    expect_equal(coef(fit)$clinic$x, fixef(fit)[["x"]] + ranef(fit)$clinic$x)
  }
})

test_that("draws follow the seed, are distinct, and do not depend on which are asked for", {
  skip_if_not_installed("posterior")
  draw <- function(seed, ...) withr::with_seed(seed, plain_draws(slopes, ndraws = 500, ...))
  all <- draw(1)
  some <- c("r_clinic[c07,x]", "sigma", "r_rater[b,Intercept]", "b_x")
  expect_identical(draw(1, variable = some)[, some], all[, some])
  expect_identical(
    colnames(draw(1, variable = "r_rater")),
    sprintf("r_rater[%s,Intercept]", letters[1:6])
  )
  expect_identical(posterior::variables(slopes), colnames(all))
  expect_false(any(draw(2) == all))
  expect_identical(anyDuplicated(all[, "sigma"]), 0L)
  expect_error(draw(1, variable = "b_z"), "b_z", class = "elbo_unknown_variable")
})

test_that("every draws format takes ndraws and variable", {
  skip_if_not_installed("posterior")
  for (format in c("matrix", "df", "array", "list", "rvars")) {
    draws <- getExportedValue("posterior", paste0("as_draws_", format))(
      slopes,
      ndraws = 7,
      variable = "b_x"
    )
    expect_s3_class(draws, paste0("draws_", format))
    expect_identical(c(posterior::ndraws(draws), posterior::nvariables(draws)), c(7L, 1L))
  }
})

test_that("a summary holds the posterior's quantiles", {
  table <- summary(vi_glm(y ~ x, study), level = 0.8)$parameters
  peer <- lm(y ~ x, study)
  expect_identical(
    dimnames(table),
    list(c("b_Intercept", "b_x", "sigma"), c("median", "mad_sd", "10%", "90%"))
  )
  expect_near(table[1:2, ], cbind(coef(summary(peer))[, 1:2], confint(peer, level = 0.8)), 0.005)
})

test_that("a fit prints its model, its tables and its verdict", {
  printed <- paste(capture.output(print(slopes), print(VarCorr(slopes))), collapse = "\n")
  for (text in c(
    "clinic (20), rater (6)",
    "Group correlations:",
    "passed its checks",
    "cor(Intercept, x)"
  )) {
    expect_match(printed, text, fixed = TRUE)
  }
})

test_that("each plot shows the fit's own numbers", {
  layer <- function(plot, index) ggplot2::layer_data(plot, index)
  expect_near(layer(plot(slopes, variable = "b_x"), 4)$x, estimates(slopes)["b_x", "median"], 0.01)
  expect_identical(nrow(layer(plot(slopes), 4)), 7L)
  curve <- layer(plot(slopes, "densities", variable = "sigma"), 2)
  expect_near(sum(curve$y) * diff(curve$x[1:2]), 1, 0.02)
  expect_equal(
    layer(plot(slopes, "groups", variable = "rater"), 3)$x,
    sort(ranef(slopes)$rater[[1]])
  )
  expect_equal(layer(plot(slopes, "trace"), 2)$y, vi_diagnostics(slopes)$trace)
  expect_error(plot(vi_glm(y ~ x, study), "groups"), "no group terms", class = "elbo_bad_argument")
})
