# The truth is R's own value of each expression, and finite differences of that.
log_sum_exp_env <- list2env(list(log_sum_exp = function(...) log_sum_exp(c(...))))

expect_as_in_r <- function(expr, x, data = list()) {
  value <- function(x) c(eval(expr, c(list(x = x), data), log_sum_exp_env))
  data$w <- cos(seq_along(value(x)))
  block <- bquote({
    x[.(length(x))] ~ flat()
    target(w * c(.(expr)))
  })
  expect_log_joint(block, x, function(x) sum(data$w * value(x)), data)
}

test_that("every function of the language has R's value and its derivative", {
  withr::local_seed(1)
  data <- list(
    M = matrix(rnorm(18), 3),
    k = c(2, 0, 5, 1, 3, 4),
    up = c(TRUE, FALSE, NA, TRUE, FALSE, TRUE)[-3][c(1:5, 1)],
    g = c(2, 2, 6, 1)
  )
  x <- c(0.3, 0.8, 0.45, 0.6, 0.15, 0.9)
  exprs <- expression(
    x + rev(x),
    2 - x,
    -x,
    x * x,
    x * x[1],
    x / rev(x),
    3 / x,
    x^2,
    x^0.5,
    (x - 0.5)^3,
    (x - 0.5)^k,
    2^x,
    x^rev(x),
    x^-1.5,
    exp(x),
    expm1(x),
    log(x),
    log(x, 3),
    log2(x),
    log10(x),
    log1p(x - 0.5),
    log1p(4 * x),
    sqrt(x),
    abs(x - 0.5),
    tanh(x),
    lgamma(20 * x),
    pmin(x, 0.5),
    pmax(x, rev(x)),
    plogis(x),
    plogis(x, 1, 2, FALSE, TRUE),
    qlogis(x),
    pexp(2, x),
    pweibull(k + 1, x, 2, lower.tail = FALSE, log.p = TRUE),
    plnorm(x, 0, rev(x)),
    pgamma(1, 3 * x, rev(x)),
    qlogis(plogis(x)),
    pnorm(9 * x - 4),
    pnorm(-40 * x, log.p = TRUE),
    pnorm(1, x, rev(x), lower.tail = FALSE),
    log(exp(x)),
    exp(log(x)),
    ifelse(up, x, x^2),
    if (k[1] > 1) x else -x,
    sum(x),
    sum(x, 2, x^2),
    mean(x^2),
    cumsum(x^2),
    diff(x^2),
    log_sum_exp(100 * x),
    log_sum_exp(x[1], -Inf, 2),
    rowSums(matrix(x, 2)^2),
    colSums(matrix(x, 2, byrow = TRUE)^2),
    x[g],
    x[-1],
    x[up],
    x[[2]],
    matrix(x, 2)[, 2],
    matrix(x, 2)[cbind(1:2, 2:3)],
    c(1, x, 2),
    rep(x, each = 2),
    cbind(1, x, k),
    rbind(x, 2),
    t(matrix(x, 2)),
    diag(x),
    diag(x[1], 3),
    diag(matrix(x[1:4], 2)),
    x / length(x),
    M %*% x,
    x %*% x,
    x[1:3] %*% M,
    t(M) %*% matrix(x, 3),
    matrix(x, 2) %*% M,
    matrix(x, 2) %*% matrix(x, 3),
    x %*% t(x),
    drop(M %*% x) * k[1:3],
    outer(x, k),
    outer(x, x, "-"),
    outer(k, x, `+`),
    chol(outer(x, x) + diag(x)),
    solve(matrix(x[1:4], 2)),
    solve(matrix(x[1:4], 2), x[5:6]),
    solve(M[, 1:3], x[1:3]),
    solve(diag(x) + outer(k, x), t(M)),
    dnorm(k, x, rev(x), log = TRUE),
    dnorm(x),
    dt(x, 9 * rev(x), log = TRUE),
    dcauchy(k, x, x),
    dlogis(k, x, x),
    dlnorm(x, x, x),
    dexp(x, rev(x)),
    dgamma(x, 5 * x, rev(x)),
    dgamma(x, 2, scale = x),
    dweibull(x, 3 * x, rev(x)),
    dbeta(x, 3 * x, rev(x)),
    dunif(0.1, -x, 2 * x),
    dbinom(k, 6, x),
    dbinom(k, 6, plogis(x)),
    dbinom(k, 6, pnorm(x)),
    dpois(k, 4 * x),
    dnbinom(k, size = 3 * x, mu = rev(x)),
    dnbinom(k, 2, x),
    dnbinom(k, size = 1e5 * x, mu = rev(x))
  )
  for (expr in exprs) {
    expect_as_in_r(expr, x, data)
  }
  used <- unlist(lapply(exprs, all.names))
  comparisons <- c("<", ">", "<=", ">=", "==", "!=", "!", "&", "|")
  expect_setequal(
    setdiff(names(elbo:::language), c(used, comparisons)),
    c("as.vector", "as.numeric")
  )
})

test_that("seeded random expressions have R's value and its derivative", {
  withr::local_seed(2)
  forms <- expression(
    a + b,
    a - b,
    a * b,
    a / (1 + b^2),
    tanh(a),
    plogis(a) * b,
    log1p(a^2),
    sqrt(1 + a^2),
    exp(-a^2),
    cumsum(a) / 9,
    a[g],
    a - mean(b),
    c(M %*% a),
    a * b[3],
    pnorm(a),
    dnorm(a, b)
  )
  grow <- function(depth) {
    if (depth == 0) {
      return(sample(expression(x, x, k, rev(x)), 1)[[1]])
    }
    do.call(
      substitute,
      list(sample(forms, 1)[[1]], list(a = grow(depth - 1), b = grow(sample(depth, 1) - 1)))
    )
  }
  for (case in 1:40) {
    # Sizes on both sides of a tile's 32 rows.
    n <- sample(c(3, 32, 41), 1)
    data <- list(k = rnorm(n), g = sample(n, n, TRUE), M = matrix(rnorm(n^2), n) / n)
    expect_as_in_r(call("+", quote(x), grow(4)), rnorm(n), data)
  }
})

test_that("loops read earlier elements and slices", {
  block <- quote({
    x[3] ~ flat()
    target(s[4, ] * c(1, 2))
    s <- matrix(0, 4, 2)
    s[1, ] <- x[1:2]
    for (t in 2:4) {
      for (k in 1:2) {
        if (t == 3) s[t, k] <- s[t - 1, k] + 1 else s[t, k] <- sum(s[t - 1, ]) * x[3] + k
      }
    }
  })
  truth <- function(x) sum((sum(sum(x[1:2]) * x[3] + 1:2 + 1) * x[3] + 1:2) * 1:2)
  expect_log_joint(block, c(0.4, -1, 0.7), truth)
})

test_that("links stay exact far into their tails", {
  block <- quote({
    x ~ flat()
    y ~ bernoulli(plogis(x))
    n ~ poisson(exp(-x))
  })
  expect_log_joint(block, 900, function(x) -x - 2 * x - log(2), list(y = 0:1, n = 2))
})
