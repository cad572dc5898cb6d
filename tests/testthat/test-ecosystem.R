# marginaleffects 1.0 uses an operator that base R gained in 4.4.
withr::local_package("rlang")

counts <- vi_glm(count ~ log(hours) + diet + (1 | clinic), study, poisson())

test_that("loo and waic are those of the loo package, and kfold that of refitting", {
  skip_if_not_installed("loo")
  withr::local_seed(1)
  fit <- vi_glm(dist ~ speed, cars)
  pointwise <- withr::with_seed(1, log_lik(fit))
  own <- withr::with_seed(1, loo::loo(fit))
  peer <- suppressWarnings(loo::loo(pointwise, r_eff = rep(1, 50)))
  expect_equal(own$estimates, peer$estimates)
  expect_equal(own$diagnostics$pareto_k, peer$diagnostics$pareto_k)
  expect_equal(
    withr::with_seed(1, loo::waic(fit))$estimates,
    suppressWarnings(loo::waic(pointwise))$estimates
  )
  expect_output(print(own), "elpd_loo")
  expect_identical(nrow(loo::loo_compare(own, loo::loo(update(fit, . ~ 1)))), 2L)

  folds <- rep(1:2, 25)
  held_out <- log(colMeans(exp(log_lik(
    vi_glm(dist ~ speed, cars[folds == 2, ]),
    cars[folds == 1, ]
  ))))
  expect_near(loo::kfold(fit, folds = folds)$pointwise[folds == 1, 1], held_out, 0.1)
  expect_warning(
    loo::loo(vi_glm(count ~ (1 | x), study, poisson())),
    "kfold",
    class = "elbo_pareto_k"
  )
})

test_that("the generics of rstantools reach our fits, and ours reach other packages'", {
  skip_if_not_installed("rstantools")
  for (generic in c("posterior_predict", "posterior_epred", "posterior_linpred", "log_lik")) {
    expect_identical(
      dim(getExportedValue("rstantools", generic)(counts, newdata = study[1:3, ], draws = 5)),
      c(5L, 3L)
    )
  }
  expect_identical(colnames(rstantools::posterior_interval(counts)), c("5%", "95%"))
  expect_length(rstantools::bayes_R2(counts, ndraws = 7), 7)
  expect_identical(rstantools::prior_summary(counts), prior_summary(counts))
  expect_equal(c(posterior_interval(cbind(0:100))), c(5, 95))
  expect_error(posterior_predict(1), "no applicable method")
})

test_that("tidy, glance and augment have broom.mixed's shapes", {
  fit <- vi_glm(y ~ x + (x | clinic), transform(study, x = replace(x, 2, NA)))
  table <- tidy(fit, conf.int = TRUE)
  expect_identical(
    table$term,
    c("(Intercept)", "x", "sd__(Intercept)", "sd__x", "cor__(Intercept).x", "sd__Observation")
  )
  expect_identical(table$group, c(NA, NA, "clinic", "clinic", "clinic", "Residual"))
  expect_equal(table$conf.low, unname(confint(fit)[, 1]))
  expect_equal(tidy(fit, "fixed", exponentiate = TRUE)$estimate, exp(table$estimate[1:2]))
  expect_identical(dim(tidy(fit, "ran_vals")), c(40L, 6L))
  expect_identical(glance(fit)$nobs, 239L)
  expect_equal(with(augment(fit), .fitted + .resid), study$y[-2])
  expect_identical(which(is.na(augment(fit, study)$.fitted)), 2L)
})

test_that("bayesplot and tidybayes take a fit", {
  skip_without("bayesplot", "tidybayes")
  withr::local_options(lifecycle_verbosity = "quiet")
  expect_s3_class(bayesplot::pp_check(counts, "stat_grouped", group = "diet"), "ggplot")
  expect_identical(nrow(bayesplot::mcmc_intervals_data(counts, regex_pars = "^b_")), 4L)
  expect_identical(nrow(tidybayes::tidy_draws(counts)), 4000L)
  means <- tidybayes::epred_draws(counts, study[1, ])$.epred
  expect_near(mean(means), fitted(counts)[1], 0.1 * sd(means))
  expect_identical(nrow(tidybayes::predicted_draws(counts, study[1:2, ], ndraws = 3)), 6L)
})

test_that("emmeans and marginaleffects give the posterior of their quantities", {
  skip_without("collapse", "emmeans", "marginaleffects")
  withr::local_seed(1)
  draws <- as.matrix(counts)
  means <- summary(emmeans::emmeans(counts, ~diet, type = "response"))
  expect_near(means$rate[1], median(exp(draws[, 1] + draws[, 2] * log(mean(study$hours)))), 0.02)
  ratio <- marginaleffects::avg_comparisons(counts, variables = "diet", comparison = "lnratio")
  mid <- grepl("mid", ratio$contrast)
  expect_near(
    unlist(ratio[mid, c("estimate", "conf.low", "conf.high")]),
    quantile(draws[, "b_dietmid"], c(0.5, 0.025, 0.975)),
    0.02
  )
  slope <- marginaleffects::avg_slopes(counts, variables = "hours", type = "link")
  expect_near(slope$estimate, median(draws[, 2]) * mean(1 / study$hours), 0.01)
})

test_that("emmeans, marginaleffects and loo agree with rstanarm under the same priors", {
  skip_on_cran()
  skip_without("collapse", "emmeans", "marginaleffects", "loo", "rstanarm", "lme4", "MASS")
  withr::local_seed(1)
  births <- transform(MASS::birthwt, race = factor(race), lwt = (lwt - 130) / 30)
  cases <- list(
    list(
      cbind(incidence, size - incidence) ~ period + (1 | herd),
      lme4::cbpp,
      "period",
      sd ~ exponential(1)
    ),
    list(low ~ lwt + race + smoke, births, "race", NULL)
  )
  for (case in cases) {
    fit <- vi_glm(case[[1]], case[[2]], binomial(), prior = c(b ~ normal(0, 2.5), case[[4]]))
    weight <- weights(fit)
    centre <- qlogis(weighted.mean(fitted(fit) + residuals(fit, "response"), weight))
    sampler <- if (is.null(case[[4]])) rstanarm::stan_glm else rstanarm::stan_glmer
    peer <- do.call(
      sampler,
      list(
        case[[1]],
        data = case[[2]],
        family = binomial(),
        prior = rstanarm::normal(0, 2.5),
        prior_intercept = rstanarm::normal(centre, 2.5),
        refresh = 0,
        seed = 1
      )
    )
    reports <- lapply(list(fit, peer), function(each) {
      means <- as.matrix(summary(emmeans::emmeans(each, case[[3]]))[2:4])
      contrasts <- marginaleffects::avg_comparisons(
        each,
        variables = case[[3]],
        newdata = case[[2]]
      )
      rbind(means, as.matrix(as.data.frame(contrasts)[c("estimate", "conf.low", "conf.high")]))
    })
    # Ends of intervals from 4,000 draws are good to about a tenth of an sd each.
    expect_near(
      reports[[1]],
      reports[[2]],
      outer((reports[[2]][, 3] - reports[[2]][, 2]) / 4, c(0.12, 0.4, 0.4))
    )
    elpds <- vapply(
      list(fit, peer),
      function(each) suppressWarnings(loo::loo(each))$estimates[1, 1],
      0
    )
    # A few herds have high Pareto k, which leaves each estimate with an sd of about 0.4.
    expect_near(elpds[1], elpds[2], 2)
  }
})

test_that("emmeans counts the excess zeros in a mean", {
  skip_without("emmeans")
  fit <- vi_glm(count ~ diet, transform(study, count = count * (ward > 1)), zero_inflated_poisson())
  means <- summary(emmeans::emmeans(fit, "diet", type = "response"))$response
  expect_near(means, predict(fit, data.frame(diet = levels(study$diet)), "response"), 0.05)
})
