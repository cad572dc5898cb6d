study$share <- plogis(study$y - 2)
family_cases <- list(
  list(y ~ x + (x | clinic), gaussian(), function(y, mu, p) dnorm(y, mu, p$sigma, TRUE)),
  list(y ~ x + (1 | clinic), student(), function(y, mu, p) {
    dt((y - mu) / p$sigma, p$nu, log = TRUE) - log(p$sigma)
  }),
  list(cost ~ x + (1 | clinic), lognormal(), function(y, mu, p) dlnorm(y, mu, p$sigma, TRUE)),
  list(cost ~ x + (1 | clinic), Gamma("log"), function(y, mu, p) {
    dgamma(y, p$shape, p$shape / mu, log = TRUE)
  }),
  list(share ~ x + (1 | clinic), Beta("probit"), function(y, mu, p) {
    dbeta(y, mu * p$phi, (1 - mu) * p$phi, log = TRUE)
  }),
  list(cbind(wins, trials - wins) ~ x + (1 | clinic), binomial("cloglog"), function(y, mu, p) {
    dbinom(y[1], sum(y), mu, TRUE)
  }),
  list(count ~ s(x) + offset(log(hours)), poisson(), function(y, mu, p) dpois(y, mu, TRUE)),
  list(count ~ x + (1 | clinic), negbinomial(), function(y, mu, p) {
    dnbinom(y, p$shape, mu = mu, log = TRUE)
  }),
  list(count ~ x, zero_inflated_poisson(), function(y, mu, p) {
    log(p$zi * (y == 0) + (1 - p$zi) * dpois(y, mu))
  }),
  list(count ~ x, zero_inflated_negbinomial(), function(y, mu, p) {
    log(p$zi * (y == 0) + (1 - p$zi) * dnbinom(y, p$shape, mu = mu))
  })
)

# Draws made under one seed belong together.
seeded <- function(expr) withr::with_seed(1, expr)

test_that("each family's log likelihood is R's, and its simulations have its mean and intervals", {
  for (case in family_cases) {
    fit <- vi_glm(case[[1]], study, case[[2]])
    rows <- c(which(study$count == 0)[1], 100)
    new <- study[rows, ]
    mu <- seeded(posterior_linpred(fit, TRUE, new))
    parameters <- as.data.frame(seeded(as.matrix(fit, variable = rownames(estimates(fit)))))
    response <- as.matrix(model.frame(fit)[[1]])[rows, , drop = FALSE]
    expected <- vapply(1:2, function(i) case[[3]](response[i, ], mu[, i], parameters), mu[, 1])
    expect_equal(unname(seeded(log_lik(fit, new))), expected, tolerance = 1e-8)

    trials <- if (ncol(response) == 2) new$trials else 1
    simulated <- t(t(seeded(posterior_predict(fit, new, 20000))) / trials)
    expect_near(
      colMeans(simulated),
      colMeans(seeded(posterior_epred(fit, new))),
      0.04 * apply(simulated, 2, sd)
    )
    # The route for many rows agrees with the route for few.
    few <- predict(fit, new, interval = "prediction")
    many <- predict(fit, new[rep(1:2, 600), ], interval = "prediction")[1:2, ]
    expect_near(many, few, 0.2 * (few[, 3] - few[, 2]) + all(few[, 3] %% 1 == 0))
    expect_true(all(
      is.finite(residuals(fit, "pearson")),
      is.finite(residuals(fit)),
      is.finite(logLik(fit))
    ))
  }
})

test_that("categories have probabilities, simulations and likelihoods that agree", {
  for (family in list(cumulative(), categorical())) {
    fit <- vi_glm(grade ~ x + (1 | clinic), study, family)
    new <- study[c(1, 100), ]
    chances <- seeded(posterior_epred(fit, new))
    expect_identical(dimnames(chances)[[3]], levels(study$grade))
    expect_equal(
      unname(seeded(log_lik(fit, new))[, 2]),
      log(chances[, 2, as.integer(new$grade[2])])
    )
    expect_near(
      tabulate(seeded(posterior_predict(fit, new, 20000))[, 1]) / 20000,
      colMeans(chances[, 1, ]),
      0.015
    )
    expect_near(
      predict(fit, new[rep(1:2, 600), ], "response", interval = "credible")[1:2, , ],
      predict(fit, new, "response", interval = "credible"),
      0.05
    )
    expect_identical(levels(simulate(fit)[[1]]), levels(study$grade))
  }
  expect_named(fixef(fit), paste0(rep(c("fair", "good", "best"), each = 2), c("_Intercept", "_x")))
  expect_near(
    ranef(fit)$`clinic:best`[3, 1],
    mean(seeded(as.matrix(fit, variable = "r_clinic[c03,best_Intercept]"))),
    0.03
  )
  expect_identical(nrow(as.data.frame(VarCorr(fit))), 3L)
})

test_that("rows of one new level share its effects, which have the population's covariance", {
  fit <- vi_glm(y ~ x + (x | clinic), study)
  new <- data.frame(x = c(0, 1, 0, NA), clinic = c("a", "a", "b", "b"))
  effects <- seeded(posterior_linpred(
    fit,
    newdata = new,
    ndraws = 20000,
    allow.new.levels = TRUE
  )) -
    seeded(posterior_linpred(fit, newdata = new, ndraws = 20000, re.form = NA))
  draws <- seeded(as.matrix(
    fit,
    variable = c("sd_clinic__Intercept", "sd_clinic__x", "cor_clinic__Intercept__x")
  ))
  expect_near(
    cov(effects)[1, 1:3],
    c(mean(draws[, 1]^2) + c(0, mean(draws[, 1] * draws[, 2] * draws[, 3])), 0),
    0.03
  )
  expect_true(all(is.na(effects[, 4])))
  expect_equal(
    unname(
      predict(fit, study[1, ], re.form = ~ (1 | clinic)) - predict(fit, study[1, ], re.form = NA)
    ),
    ranef(fit)$clinic[1, 1]
  )
})

test_that("the generics of stats agree with glm() where the prior is weak", {
  fit <- vi_glm(count ~ x + diet + offset(log(hours)), study, poisson())
  peer <- glm(count ~ x + diet + offset(log(hours)), poisson(), study)
  for (type in c("deviance", "pearson", "response")) {
    expect_near(residuals(fit, type), residuals(peer, type), 0.08)
  }
  expect_near(AIC(fit), AIC(peer), 0.05)
  expect_equal(confint(fit), confint.default(peer), tolerance = 0.02)
  expect_equal(c(model.matrix(fit)), c(model.matrix(peer)))
  expect_equal(terms(fit), terms(peer), ignore_formula_env = TRUE)
  expect_identical(names(fixef(update(fit, . ~ . - diet))), c("(Intercept)", "x"))
  expect_identical(simulate(fit, 2, seed = 1), simulate(fit, 2, seed = 1))
  expect_length(predict(fit, transform(study[1:3, ], x = c(1, NA, 1)), na.action = na.omit), 2)
  grouped <- vi_glm(y ~ x + (1 | clinic), study)
  expect_named(model.frame(grouped, fixed.only = TRUE), c("y", "x"))
  expect_identical(AIC(grouped), NA_real_)
  expect_near(
    median(seeded(bayes_R2(vi_glm(y ~ x, study)))),
    summary(lm(y ~ x, study))$r.squared,
    0.02
  )
})

test_that("smooths follow mgcv's, on the fitted rows and on new ones", {
  skip_if_not_installed("mgcv")
  withr::local_seed(1)
  d <- data.frame(
    u = runif(400),
    v = runif(400),
    f = sample(c("a", "b"), 400, TRUE),
    g = factor(1:20)
  )
  d$y <- rnorm(400, sin(6 * d$u) * (d$f == "a") + 2 * d$u * d$v^2, 0.3)
  for (formula in list(
    y ~ f + s(u, by = f) + s(v, bs = "cr"),
    y ~ t2(u, v),
    y ~ s(log(u), by = v, k = 6) + s(g, bs = "re")
  )) {
    fit <- vi_glm(formula, d)
    peer <- predict(
      mgcv::gam(formula, data = transform(d, f = factor(f)), method = "REML"),
      se.fit = TRUE
    )
    expect_lt(mean(abs(predict(fit) - peer$fit) / peer$se.fit), 0.4)
    expect_equal(predict(fit, d[c(9, 2), ]), predict(fit)[c(9, 2)])
    expect_near(
      predict(fit, d[rep(1:400, 3), ], se.fit = TRUE)$se.fit[1:400] /
        predict(fit, se.fit = TRUE)$se.fit,
      rep(1, 400),
      0.1
    )
    expect_s3_class(ggplot2::ggplot_build(plot(fit, "smooths"))$plot, "ggplot")
  }
  expect_error(vi_glm(y ~ te(u, v), d), "t2", class = "elbo_bad_formula")
  expect_error(vi_glm(y ~ s(u):f, d), "on its own", class = "elbo_bad_formula")
})

test_that("the plots of effects, pairs and predictions show the fit's own numbers", {
  fit <- vi_glm(count ~ poly(x, 2) * diet + (1 | clinic), study, poisson())
  shown <- plot(fit, "effects", c("x", "diet"))$data
  expect_equal(
    shown$fit,
    unname(predict(fit, data.frame(x = shown$x, diet = shown$second), "response", re.form = NA)),
    tolerance = 0.02
  )
  for (plot in list(
    plot(fit, "effects", "diet"),
    plot(fit, "pairs"),
    plot(fit, "predictive"),
    plot(vi_glm(y ~ x, study), "predictive"),
    plot(ranef(fit))
  )) {
    expect_s3_class(ggplot2::ggplotGrob(plot), "gtable")
  }
})
