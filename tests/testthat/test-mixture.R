mixed <- withr::with_seed(1, {
  label <- rep(1:2, c(400, 200))
  a <- rnorm(600, c(0, 5)[label])
  data.frame(
    a,
    b = rnorm(600, a * c(1, -1)[label]),
    n = rpois(600, c(2, 9)[label]),
    f = c("x", "y")[1 + rbinom(600, 1, c(0.2, 0.7)[label])]
  )
})

test_that("with one component, the bound is the exact log evidence", {
  # The evidence is the product of each row's predictive density given the rows before it.
  d <- mixed[c(1:15, 586:600), ]
  x <- as.matrix(d[1:2])
  evidence <- function(x) {
    size <- ncol(x)
    spread <- cov.wt(x, method = "ML")$cov
    normal <- list(
      mean = colMeans(x),
      strength = 0.05,
      scatter = spread + diag(1e-6 * diag(spread), size),
      freedom = 3
    )
    sum(apply(x, 1, function(row) {
      scale <- normal$scatter * (1 + 1 / normal$strength)
      gap <- row - normal$mean
      value <- with(
        normal,
        lgamma((freedom + size) / 2) -
          lgamma(freedom / 2) -
          log(det(pi * scale)) / 2 -
          (freedom + size) / 2 * log1p(mahalanobis(gap, 0, scale))
      )
      normal <<- with(
        normal,
        list(
          mean = mean + gap / (strength + 1),
          strength = strength + 1,
          scatter = scatter + tcrossprod(gap) * strength / (strength + 1),
          freedom = freedom + 1
        )
      )
      value
    }))
  }
  counts <- sum(dnbinom(
    d$n,
    1 + cumsum(d$n) - d$n,
    mu = (1 + cumsum(d$n) - d$n) / (1 / mean(d$n) + 0:29),
    log = TRUE
  ))
  discrete <- counts + lbeta(1 + sum(d$f == "x"), 1 + sum(d$f == "y"))
  truths <- c(
    full = evidence(x),
    shared = evidence(x),
    diagonal = evidence(x[, 1, drop = FALSE]) + evidence(x[, 2, drop = FALSE])
  )
  for (kind in names(truths)) {
    expect_equal(
      elbo(vi_mixture(~., d, k = 1, covariance = kind, counts = "n")),
      truths[[kind]] + discrete
    )
  }
})

test_that("it finds the components of mixed columns with missing cells, and its bound rises", {
  withr::local_seed(2)
  d <- mixed
  d[matrix(runif(2400) < 0.15, 600)] <- NA
  for (mixing in c("dirichlet", "process")) {
    fit <- vi_mixture(~., d, counts = "n", mixing = mixing)
    truth <- c(2 / 3, 1 / 3, 0, 5, 0, -5, 2, 9, 0.2, 0.7, 1, -1)
    expect_near(
      with(
        coef(fit),
        c(
          weight[1:2],
          mean[1:2, ],
          rate[1:2, ],
          share[1:2, "f=y"],
          covariance[[1]][2],
          covariance[[2]][2]
        )
      ),
      truth,
      c(0.04, 0.04, rep(0.4, 6), 0.08, 0.08, 0.3, 0.3)
    )
    expect_gt(mean(predict(fit) == rep(1:2, c(400, 200))), 0.98)
    expect_true(all(diff(vi_diagnostics(fit)$trace) > -1e-6))
  }
})

test_that("units, weights, instruction sets and batches leave the answer alone", {
  fit <- function(data, ...) withr::with_seed(1, vi_mixture(~ a + b, data, k = 2, ...))
  plain <- fit(mixed)
  expect_equal(
    predict(fit(transform(mixed, a = 1e6 * a + 1e9, b = b / 1e6)), type = "prob"),
    predict(plain, type = "prob"),
    tolerance = 1e-5
  )
  expect_equal(elbo(fit(mixed, control = vi_control(simd = "portable"))), elbo(plain))
  times <- rep(0:2, 200)
  expect_equal(
    elbo(vi_mixture(~ a + b, mixed, k = 2, weights = times)),
    elbo(fit(mixed[rep(1:600, times), ])),
    tolerance = 1e-6
  )
  large <- withr::with_seed(1, simulate(plain, 30000))
  expect_near(
    coef(fit(large, control = vi_control(batch_size = 500)))$mean,
    coef(fit(large))$mean,
    0.01
  )
})

test_that("the predictive density integrates to one, has the right margins, and is what is simulated", {
  withr::local_seed(1)
  fit <- vi_mixture(~ a + b, mixed[seq(1, 600, 20), ], k = 2)
  margin <- function(a) predict(fit, data.frame(a, b = NA), "density")
  expect_near(integrate(margin, -Inf, Inf)$value, 1, 1e-4)
  expect_near(
    integrate(function(b) predict(fit, data.frame(a = 1, b), "density"), -Inf, Inf)$value,
    margin(1),
    1e-4
  )
  expect_near(mean(simulate(fit, 20000)$a < -1), integrate(margin, -Inf, -1)$value, 0.01)
  for (variable in list(NULL, "a")) {
    expect_s3_class(ggplot2::ggplotGrob(plot(fit, variable = variable)), "gtable")
  }
})

test_that("awkward data give a sound fit or a named error", {
  withr::local_seed(1)
  expect_true(is.finite(elbo(quietly_unreliable(vi_mixture(
    ~ a + b + I(2 * a),
    mixed[rep(1:5, 20), ]
  )))))
  expect_error(
    vi_mixture(~., cbind(mixed, same = 1)),
    "`same` never varies",
    class = "elbo_bad_data"
  )
  expect_error(vi_mixture(~a, mixed[1:3, ], k = 5), "3 rows", class = "elbo_bad_argument")
  expect_error(vi_mixture(~., mixed, counts = "a"), "`a` must hold counts", class = "elbo_bad_data")
  expect_error(
    predict(vi_mixture(~a, mixed, k = 1), data.frame(a = "1")),
    "must hold numbers",
    class = "elbo_bad_data"
  )
})
