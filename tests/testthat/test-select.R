linked <- withr::with_seed(1, {
  x <- matrix(rnorm(300 * 120), 300, dimnames = list(NULL, paste0("v", 1:120)))
  x[, 2] <- x[, 1] + rnorm(300, sd = 0.05)
  age <- x[, 50] + rnorm(300)
  eta <- 0.8 * x[, 1] - x[, 90] + age
  list(x = x, age = age, y = eta + rnorm(300), case = rbinom(300, 1, plogis(1.5 * eta)))
})

found <- function(fit) sort(vapply(credible_sets(fit), function(set) toString(sort(set)), ""))

test_that("inclusion probabilities are susieR's, from data and from summary statistics", {
  skip_without("susieR")
  data("N3finemapping", package = "susieR", envir = environment())
  x <- N3finemapping$X
  y <- N3finemapping$Y[, 1]
  expect_near(
    inclusion(vi_select(x = x, y = y)),
    suppressMessages(susieR::susie(x, y, L = 10))$pip,
    0.02
  )
  r <- drop(cor(x, y))
  z <- r * sqrt((nrow(x) - 2) / (1 - r^2))
  peer <- suppressMessages(susieR::susie_rss(z, cor(x), n = nrow(x)))
  expect_near(inclusion(vi_select(z = z, R = cor(x), n = nrow(x))), peer$pip, 0.02)
})

test_that("both priors and both families find the sets, with covariates kept in", {
  for (prior in c("single_effects", "spike_slab")) {
    fit <- vi_select(
      x = linked$x,
      y = linked$y,
      covariates = cbind(age = linked$age),
      prior = prior
    )
    binary <- vi_select(
      x = linked$x,
      y = linked$case,
      covariates = cbind(age = linked$age),
      family = binomial,
      prior = prior
    )
    expect_identical(c(found(fit), found(binary)), rep(c("v1, v2", "v90"), 2))
    expect_true(all(diff(vi_diagnostics(fit)$trace) > -1e-3))
    truth <- summary(lm(linked$y ~ linked$age + linked$x[, c(1, 90)]))$coefficients[c(2, 4), 1:2]
    expect_moments(fit, `rownames<-`(truth, c("b_age", "b_v90")), 0.4)
    expect_near(
      predict(binary),
      predict(glm(linked$case ~ linked$age + linked$x[, c(1, 90)], binomial)),
      0.8
    )
  }
})

test_that("formulas, sparse matrices and other units give one answer", {
  skip_without("Matrix")
  x <- round(linked$x)
  fit <- vi_select(x = x, y = linked$y, covariates = cbind(age = linked$age))
  d <- data.frame(x, age = linked$age, y = linked$y)
  others <- list(
    vi_select(y ~ ., d, covariates = ~age),
    vi_select(x = Matrix::Matrix(x, sparse = TRUE), y = linked$y, covariates = d["age"]),
    vi_select(x = 1e6 + x * 1e-2, y = linked$y, covariates = linked$age * 1e4)
  )
  for (other in others) {
    expect_near(
      c(inclusion(other), predict(other), elbo(other)),
      c(inclusion(fit), predict(fit), elbo(fit)),
      1e-3
    )
  }
  expect_equal(
    predict(others[[1]], d[3:1, ]),
    predict(fit, x[3:1, ], covariates = d[3:1, "age", drop = FALSE]),
    tolerance = 1e-4
  )
  expect_s3_class(ggplot2::ggplotGrob(plot(fit)), "gtable")
  expect_output(print(fit), "Credible sets")
})

test_that("awkward columns give a sound fit or a named error", {
  x <- cbind(linked$x[, 81:100], flat = 3, twin = linked$x[, 90])
  fit <- vi_select(x = x, y = linked$y)
  expect_near(inclusion(fit)[c("flat", "twin", "v90")], c(0, 0.5, 0.5), 0.05)
  expect_length(credible_sets(vi_select(x = x, y = linked$x[, 5])), 0)
  expect_error(vi_select(x = replace(x, 301, NA), y = linked$y), "`v82`", class = "elbo_bad_data")
  expect_error(vi_select(x = x, y = linked$y[-1]), "rows", class = "elbo_bad_data")
  expect_error(
    vi_select(x = matrix("a", 300, 2), y = linked$y),
    "numbers",
    class = "elbo_bad_argument"
  )
  expect_error(vi_select(x = x[, "flat"], y = linked$y), "No candidate column varies")
  expect_error(vi_select(x = x, y = linked$y, family = poisson), class = "elbo_bad_family")
})
