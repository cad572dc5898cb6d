engine_models <- list(
  list(y ~ x + (x | clinic / ward) + (x | rater), gaussian()),
  list(cbind(wins, trials - wins) ~ x + (x | clinic) + (1 | rater), binomial("probit")),
  list(count ~ x + (1 | clinic / ward), negbinomial()),
  list(grade ~ x + diet, cumulative("cloglog"))
)

fit_with <- function(model, ...) vi_glm(model[[1]], study, model[[2]], control = vi_control(...))

test_that("threads change nothing, and instruction sets and chunks only the rounding", {
  for (model in engine_models) {
    fit <- fit_with(model, threads = 1)
    chunked <- fit_with(model, threads = 1, chunk_rows = 120)
    expect_identical(fit_with(model, threads = 2)$posterior, fit$posterior)
    expect_identical(fit_with(model, threads = 3, chunk_rows = 120)$posterior, chunked$posterior)
    for (other in list(
      chunked,
      fit_with(model, simd = "avx2"),
      fit_with(model, simd = "portable")
    )) {
      expect_same_posterior(other, fit)
      expect_near(c(predict(other), elbo(other)), c(predict(fit), elbo(fit)), 1e-6)
    }
  }
  expect_identical(vi_diagnostics(fit_with(model, simd = "portable"))$simd, "portable")
})

test_that("a fit neither uses nor moves the random stream", {
  withr::local_seed(1)
  before <- .Random.seed
  fit <- fit_with(engine_models[[3]])
  predict(fit, interval = "prediction")
  expect_identical(.Random.seed, before)
})

# The truth is dense algebra: given each stored θ, the posterior of all effects is Gaussian.
test_that("block elimination gives the dense answer, for seeded random nestings and crossings", {
  for (seed in 1:4) {
    withr::local_seed(seed)
    d <- data.frame(
      top = sample(18, 150, TRUE),
      other = sample(sample(4:30, 1), 150, TRUE),
      x = rnorm(150)
    )
    d$inner <- paste(d$top, sample(3, 150, TRUE))
    d$y <- rnorm(150) + rnorm(18)[d$top] + rnorm(30)[d$other] * d$x
    fit <- vi_glm(y ~ x + (1 | inner) + (x | top) + (x | other), d)
    columns <- lapply(fit$groupings, function(grouping) {
      z <- cbind(1, c(scale(d$x)))[, seq_along(grouping$columns), drop = FALSE]
      list(z = z, same = outer(d[[grouping$name]], d[[grouping$name]], "=="))
    })
    natural <- core_natural_parameters(fit$structure, fit$posterior$theta)
    picked <- sample(length(fit$posterior$weights), 300, TRUE, fit$posterior$weights)
    each <- vapply(picked, FUN.VALUE = matrix(0, 150, 2), function(s) {
      prior <- 6.25 * tcrossprod(columns[[2]]$z)
      for (f in 1:3) {
        z <- columns[[f]]$z
        prior <- prior +
          columns[[f]]$same * z %*% matrix(natural$covariances[[f]][s, ], ncol(z)) %*% t(z)
      }
      gain <- prior %*% solve(prior + diag(natural$family[s]^2, 150))
      cbind(mean(d$y) + gain %*% (d$y - mean(d$y)), var(d$y) * diag(prior - gain %*% prior))
    })
    sds <- sqrt(rowMeans(each[, 2, ]) + apply(each[, 1, ], 1, var))
    predicted <- predict(fit, se.fit = TRUE)
    # Three hundred values of θ and 4,000 draws leave errors of about 0.02 sd and 1.5%.
    expect_near(predicted$fit, rowMeans(each[, 1, ]), 0.08 * sds)
    expect_near(predicted$se.fit, sds, 0.07 * sds)
    expect_near(predict(fit, d[rep(1:150, 7), ], se.fit = TRUE)$se.fit[1:150], sds, 0.15 * sds)
  }
})

test_that("with much data the fit needs no weights, and agrees with maximum likelihood", {
  skip_if_not_installed("lme4")
  withr::local_seed(1)
  d <- data.frame(g = rep(1:3000, 3), x = rnorm(9000))
  d$y <- rbinom(9000, 1, plogis(d$x - 1 + rnorm(3000, sd = 3)[d$g]))
  fit <- vi_glm(y ~ x + (1 | g), d, binomial())
  exact <- lme4::glmer(y ~ x + (1 | g), d, binomial(), nAGQ = 25)
  table <- estimates(fit)
  expect_identical(vi_diagnostics(fit)$correction, "moments")
  expect_near(
    table[, "median"],
    c(fixef(exact), lme4::getME(exact, "theta")),
    0.15 * table[, "mad_sd"]
  )
  expect_equal(vcov(fit), as.matrix(vcov(exact)), tolerance = 0.05, ignore_attr = TRUE)
})

test_that("a fit that runs out of iterations says so", {
  expect_warning(
    fit <- fit_with(engine_models[[3]], max_iter = 1),
    "max_iter",
    class = "elbo_not_converged"
  )
  expect_false(vi_diagnostics(fit)$converged)
  expect_false(vi_diagnostics(fit)$reliable)
  expect_output(print(fit), "NOT RELIABLE")
})

test_that("a long fit shows progress, stops on an interrupt, and leaves R usable", {
  skip_on_cran()
  skip_if_not_installed("callr")
  session <- callr::r_session$new()
  withr::defer(session$close())
  session$call(function() {
    options(cli.progress_show_after = 0, cli.dynamic = TRUE)
    d <- data.frame(a = sample(3e4, 1e6, TRUE), b = sample(1e4, 1e6, TRUE), y = rbinom(1e6, 1, 0.5))
    withCallingHandlers(
      tryCatch(elbo::vi_glm(y ~ (1 | a) + (1 | b), d, binomial()), interrupt = function(e) {
        elbo::fixef(elbo::vi_glm(dist ~ 1, cars))
      }),
      cliMessage = function(message) {
        if (grepl("Fitting", conditionMessage(message))) {
          tools::pskill(Sys.getpid(), tools::SIGINT)
        }
        invokeRestart("muffleMessage")
      }
    )
  })
  session$poll_process(120000)
  expect_equal(session$read()$result, c(`(Intercept)` = mean(cars$dist)), tolerance = 0.01)
})

test_that("a forked process can fit after threads have run", {
  skip_on_cran()
  skip_on_os("windows")
  fit <- function(...) fixef(fit_with(engine_models[[3]], threads = 2))
  expected <- fit()
  expect_identical(parallel::mclapply(1:2, fit, mc.cores = 2), list(expected, expected))
})
