# Errors are in units of NUTS's sds, after allowing two standard errors for NUTS's own noise.
cases <- c(reference_cases, prior_cases)
cases$few_crossed_sparse <- cases$few_crossed
for (name in names(cases)) {
  test_that(paste("the posterior is the one that NUTS finds:", name), {
    skip_without("lme4", "glmmTMB", "MASS", "mgcv", "posterior")
    withr::local_seed(1)
    case <- cases[[name]]()
    nuts <- read.csv(test_path("reference", paste0(sub("_sparse", "", name), ".csv")))
    control <- vi_control(crossed = if (endsWith(name, "_sparse")) "sparse" else "auto")
    fit <- vi_glm(
      case$formula,
      case$data,
      case$family,
      weights = w,
      prior = case$prior,
      control = control
    )
    draws <- plain_draws(fit, ndraws = 20000, variable = nuts$variable)
    tails <- t(apply(draws, 2, quantile, c(0.05, 0.95)))
    noise <- 2 / sqrt(nuts$ess)

    expect_true(vi_diagnostics(fit)$reliable)
    expect_near(colMeans(draws), nuts$mean, (0.1 + noise) * nuts$sd)
    # These data have a distant second mode, with 0.02% of the mass, which NUTS never visits.
    if (name != "outliers") {
      expect_near(apply(draws, 2, sd), nuts$sd, (0.1 + noise) * nuts$sd)
    }
    expect_near(c(tails), c(nuts$q05, nuts$q95), (0.2 + 2 * noise) * nuts$sd)
  })
}
