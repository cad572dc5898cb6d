test_that("a mistake in a model quotes its statement and names the cause", {
  d <- list(y = c(1, 2, 3), x = c(1, NA, 2), X = diag(2), g = c(1, 5))
  in_workspace <- 1
  expect_mistake(
    list(a ~ normal(0, 1), y ~ normal(a * beta, 1)),
    "`y ~ normal(a * beta, 1)`. x `beta` is not in `data`",
    d
  )
  expect_mistake(list(a ~ normal(in_workspace, 1)), "`in_workspace` is not in `data`")
  expect_mistake(list(a ~ normal(b, 1), b ~ normal(a, 1)), "depend on each other")
  expect_mistake(list(a ~ normal(a, 1)), "`a` depends on itself")
  expect_mistake(list(a ~ normal(0, 1), a ~ normal(1, 1)), "declared twice")
  expect_mistake(
    list(a[2] ~ normal(0, 1), y ~ normal(a, 1)),
    "left side has length 3 but its right side has length 2",
    d
  )
  expect_mistake(list(a[6] ~ normal(0, 1), y ~ normal(a + y, 1)), "lengths 6 and 3", d)
  expect_mistake(list(a[3] ~ normal(0, 1), g ~ normal(X %*% a, 1)), "2 by 2 and length 3", d)
  expect_mistake(list(a[3] ~ normal(0, 1), g ~ normal(a[g], 1)), "beyond the 3 elements", d)
  expect_mistake(list(a ~ normal(0, 1), yy ~ normal(a * y, 1)), "spelling of the response", d)
  expect_mistake(
    list(a ~ beta(1, 1), y ~ bernoulli(a)),
    "Element 2 of `y` is 2, outside the support of `bernoulli()`",
    d
  )
  expect_mistake(list(a ~ exponential(1), y - 1 ~ gamma(a, 1)), "Element 1 of `y - 1` is 0", d)
  expect_mistake(list(a ~ normal(0, 1), y ~ normal(a * x, 1)), "missing values of `x`", d)
  expect_mistake(list(a ~ normal(0, 1), x ~ normal(a, 1)), "missing values of `x`", d)
  expect_mistake(list(a ~ normal(0, -1)), "`sigma` of `normal()` must be positive")
  expect_mistake(list(a ~ normal(0)), "normal(mu, sigma)")
  expect_mistake(list(a ~ gauss(0, 1)), "not a known distribution")
  expect_mistake(
    list(a[3] ~ normal(0, 1), y ~ normal(sort(a), 1)),
    "`sort()` can't be applied to a parameter",
    d
  )
  expect_mistake(
    list(a ~ normal(0, 1), y ~ normal(ifelse(a > 0, 1, 2), 1)),
    "compares a continuous parameter",
    d
  )
  expect_mistake(list(z ~ bernoulli(0.5), y ~ normal(g[z], 1)), "An index can be 0", d)
  expect_mistake(list(k ~ poisson(3)), "give it an `upper` bound")
  expect_mistake(list(a ~ normal(0, 1), quote(print(a))), "A statement must be")
  expect_mistake(list(y ~ normal(0, 1)), "no parameters", d)
  expect_mistake(list(`{a}` ~ normal(`{stop()}`, 1)), "`{stop()}` is not in `data`")
})

test_that("very deep and very large models are refused", {
  deep <- Reduce(function(inner, i) call("+", inner, 1), 1:5000, quote(a))
  expect_error(
    vi_blackbox(list(a ~ normal(0, 1), call("target", deep))),
    "100 deep",
    class = "elbo_too_large"
  )
  expect_mistake(list(a[1e9] ~ normal(0, 1)), "200,000 parameters", class = "elbo_too_large")
  expect_mistake(
    list(a[1e5] ~ normal(0, 1), quote(target(outer(a, a)))),
    "the limit is 20,000,000",
    class = "elbo_too_large"
  )
  loops <- quote(
    for (i in 1:1000) {
      for (j in 1:1000) {
        target(a)
      }
    }
  )
  expect_error(
    vi_blackbox(list(a ~ normal(0, 1), loops)),
    "200,000 times",
    class = "elbo_too_large"
  )
})

test_that("a variable may share a function's name, and data may use the caller's functions", {
  withr::local_seed(1)
  double <- function(x) 2 * x
  fit <- vi_blackbox(
    list(beta ~ flat(), c ~ normal(beta * double(t), 1)),
    tibble::tibble(t = 1, c = 6)
  )
  expect_moments(fit, rbind(beta = c(3, 0.5)))
})
