gamma_truth <- rbind(a = c(1.5, sqrt(3) / 2), p = c(0.4, 0.2))
gamma_beta <- function(x) dgamma(x[["a"]], 3, 2, log = TRUE) + dbeta(x[["p"]], 2, 3, log = TRUE)

test_that("an R function is fitted within its bounds, with or without its gradient", {
  withr::local_seed(1)
  slope <- function(x) c(2 / x[1] - 2, 1 / x[2] - 2 / (1 - x[2]))
  for (gradient in list(slope, NULL)) {
    fit <- vi_density(gamma_beta, c(a = 1, p = 0.5), gradient, lower = 0, upper = c(p = 1))
    expect_moments(fit, gamma_truth, 0.05)
    expect_near(log_evidence(fit), 0, 0.02)
  }
  fit <- vi_density(
    gamma_beta,
    c(a = 1, p = 0.5),
    lower = 0,
    upper = c(Inf, 1),
    control = vi_control(estimator = "score")
  )
  expect_moments(fit, gamma_truth, 0.05)
})

test_that("a function's faults are named", {
  expect_error(
    vi_density(function(x) -x^2, c(1, 2)),
    "one finite number",
    class = "elbo_bad_argument"
  )
  expect_error(
    vi_density(function(x) -x^2, 1, function(x) 2 * x),
    "does not match",
    class = "elbo_bad_argument"
  )
  expect_error(
    vi_density(gamma_beta, c(a = 1, p = 0), lower = 0),
    "is not for `p`",
    class = "elbo_bad_argument"
  )
  expect_error(vi_density(new("externalptr"), 1), "elbo_make_density", class = "elbo_bad_argument")
  fussy <- function(x) if (x > 6) stop("too {far}") else -x^2 / 2
  expect_message(vi_density(fussy, 0), "too {far}", fixed = TRUE)
})

test_that("a compiled density is fitted through the header", {
  skip_on_cran()
  withr::local_seed(1)
  folder <- withr::local_tempdir()
  withr::local_dir(folder)
  withr::local_envvar(
    PKG_CPPFLAGS = paste0("-I", shQuote(system.file("include", package = "elbo")))
  )
  writeLines(
    con = "shifted.c",
    c(
      "#include <elbo/density.h>",
      "static double shifted(const double* x, double* gradient, void* mean) {",
      "  double residual = x[0] - *(double*)mean;",
      "  if (gradient) gradient[0] = -residual;",
      "  return -residual * residual / 2;",
      "}",
      "SEXP make(SEXP mean) { return elbo_make_density((elbo_density){shifted, REAL(mean), 1, 1, 1}, mean); }"
    )
  )
  callr::rcmd("SHLIB", "shifted.c", fail_on_status = TRUE)
  library <- dyn.load(paste0("shifted", .Platform$dynlib.ext))
  expect_moments(vi_density(.Call(library$make, 7), c(m = 0)), rbind(m = c(7, 1)), 0.03)
})

test_that("a TMB object and a Stan model give their exact posteriors", {
  skip_on_cran()
  skip_without("glmmTMB", "rstanarm")
  withr::local_seed(1)
  d <- data.frame(y = c(2, 0, 3, 1))
  # Under a flat prior on its log, the rate is gamma(6, 4).
  truth <- c(digamma(6) - log(4), sqrt(trigamma(6)))
  expect_moments(
    vi_density(suppressWarnings(glmmTMB::glmmTMB(y ~ 1, d, poisson))$obj),
    rbind(beta = truth),
    0.05
  )
  sampled <- suppressWarnings(rstanarm::stan_glm(
    y ~ 1,
    poisson,
    d,
    prior_intercept = NULL,
    chains = 1,
    iter = 10,
    refresh = 0
  ))
  expect_moments(vi_density(sampled$stanfit), rbind(`alpha[1]` = truth), 0.05)
})
