gaussian_log_lik <- function(x, mean, covariance) {
  -(mahalanobis(x, mean, covariance) + c(determinant(2 * pi * covariance)$modulus)) / 2
}

test_that("factor analysis reaches factanal()'s likelihood, and its encoder is the exact posterior", {
  withr::local_seed(1)
  x <- as.matrix(USJudgeRatings[1:7])
  fit <- vi_factor(~., x, k = 2)
  peer <- factanal(x, 2)
  best <- (tcrossprod(peer$loadings) + diag(peer$uniquenesses)) *
    tcrossprod(sqrt(diag(cov.wt(x, method = "ML")$cov)))
  own <- coef(fit)
  covariance <- tcrossprod(own$loading) + diag(c(own$sd)^2)
  exact <- gaussian_log_lik(x, c(own$intercept), covariance)
  expect_near(mean(exact), mean(gaussian_log_lik(x, colMeans(x), best)), 0.01)
  expect_near(predict(fit, type = "density", log = TRUE), exact, 0.05)
  seen <- c(1, 2, 4, 7)
  scores <- (x[1, seen] - own$intercept[seen]) %*%
    solve(covariance[seen, seen], own$loading[seen, ])
  expect_near(predict(fit, rbind(replace(x[1, ], -seen, NA))), scores, 0.15)
  expect_s3_class(ggplot2::ggplotGrob(plot(fit)), "gtable")
})

test_that("binary items and counts with missing cells reach the maximum likelihood that quadrature gives", {
  withr::local_seed(1)
  z <- rnorm(1500)
  y <- cbind(
    matrix(rbinom(6000, 1, plogis(outer(z, c(0.8, 1.2, 1.6, 1)) + 0.5)), 1500),
    rpois(1500, exp(0.5 * z + 1))
  )
  y[runif(7500) < 0.1] <- NA
  nodes <- seq(-5, 5, by = 0.25)
  loss <- function(p) {
    logs <- lapply(1:5, function(j) {
      eta <- p[j] * nodes + p[5 + j]
      terms <- outer(y[, j], eta) - rep(if (j < 5) log1p(exp(eta)) else exp(eta), each = 1500)
      replace(terms, is.na(terms), 0)
    })
    -sum(log(exp(Reduce(`+`, logs)) %*% dnorm(nodes)))
  }
  best <- optim(c(1, 1, 1, 1, 0.5, rep(0.5, 5)), loss, method = "BFGS", hessian = TRUE)
  errors <- sqrt(diag(solve(best$hessian)))
  table <- estimates(vi_factor(~., y, counts = "V5"))
  expect_near(table[, "median"], best$par, 0.005)
  expect_near(table[, "mad_sd"] / errors, rep(1, 10), 0.35)
})

# The maximum likelihood loadings of binary items, on one grid for all rows.
grid_loadings <- function(y, start) {
  k <- ncol(start)
  z <- as.matrix(expand.grid(rep(list(seq(-5, 5, by = 0.4)), k)))
  design <- cbind(z, 1)
  joint <- function(p) {
    eta <- tcrossprod(matrix(p, ncol(y)), design)
    exp(y %*% eta - rep(colSums(log1p(exp(eta))) + rowSums(z^2) / 2, each = nrow(y)))
  }
  slope <- function(p) {
    shares <- proportions(joint(p), 1)
    chances <- plogis(tcrossprod(matrix(p, ncol(y)), design))
    (crossprod(y, shares) - chances * rep(colSums(shares), each = ncol(y))) %*% design
  }
  best <- optim(
    c(start, qlogis(colMeans(y))),
    function(p) sum(log(rowSums(joint(p)))),
    slope,
    method = "L-BFGS-B",
    control = list(fnscale = -1, factr = 1e4)
  )
  matrix(best$par, ncol(y))[, seq_len(k), drop = FALSE]
}

test_that("real binary items get their maximum likelihood loadings, which the bound alone shrinks", {
  skip_if_not_installed("lme4")
  withr::local_seed(1)
  answers <- unclass(xtabs(r2 == "Y" ~ id + item, lme4::VerbAgg))
  for (k in 1:2) {
    y <- answers[, seq_len(c(8, 24)[k])]
    own <- coef(vi_factor(~., y, k = k))$loading
    best <- grid_loadings(y, own / 2)
    turn <- svd(crossprod(best, own))
    expect_near(own, best %*% tcrossprod(turn$u, turn$v), 0.02)
  }
})

test_that("a factor too many does not buy a steep item at the likelihood's expense", {
  withr::local_seed(1)
  y <- matrix(rbinom(1e5, 1, plogis(outer(rnorm(2e4), c(1, 2, 1.5, 1, 0.8)) + 0.3)), ncol = 5)
  z <- as.matrix(expand.grid(seq(-6, 6, by = 0.05), seq(-6, 6, by = 0.05)))
  patterns <- aggregate(list(times = rep(1, nrow(y))), as.data.frame(y), sum)
  log_lik <- function(k) {
    own <- coef(vi_factor(~., y, k = k))
    eta <- tcrossprod(own$loading, z[, seq_len(k)]) + c(own$intercept)
    given <- exp(as.matrix(patterns[1:5]) %*% eta - rep(colSums(log1p(exp(eta))), each = 32))
    sum(patterns$times * log(given %*% exp(-rowSums(z^2) / 2)))
  }
  expect_gt(log_lik(2), log_lik(1) - 0.1)
})

test_that("numbers beside binary items reach the maximum likelihood", {
  withr::local_seed(1)
  z <- rnorm(500)
  x <- z + rnorm(500, sd = 0.7)
  y <- matrix(rbinom(1500, 1, plogis(outer(z, c(1, 1.5, 2)))), 500)
  nodes <- seq(-5, 5, by = 0.2)
  loss <- function(p) {
    eta <- outer(p[2:4], nodes) + p[6:8]
    items <- exp(y %*% eta - rep(colSums(log1p(exp(eta))), each = 500))
    -sum(log((items * dnorm(outer(x, p[1] * nodes + p[5], "-"), sd = p[9])) %*% dnorm(nodes)))
  }
  best <- optim(
    rep(c(1, 0, 0.7), c(4, 4, 1)),
    loss,
    method = "L-BFGS-B",
    lower = c(rep(-9, 8), 0.3)
  )
  expect_near(unlist(coef(vi_factor(~ x + y))), best$par, 0.01)
})

test_that("a hidden layer beats the linear model on held-out rows that lie on a curve", {
  withr::local_seed(1)
  u <- rnorm(2000)
  d <- data.frame(a = u, b = u^2, c = sin(2 * u)) + rnorm(6000, sd = 0.2)
  held_out <- function(hidden) {
    mean(predict(
      quietly_unreliable(vi_factor(~., d[1:1500, ], hidden = hidden)),
      d[-(1:1500), ],
      "density",
      log = TRUE
    ))
  }
  expect_gt(held_out(16), held_out(0) + 0.5)
})

test_that("columns that can't be modelled are named", {
  expect_error(vi_factor(~., iris), "`Species` has more than two", class = "elbo_bad_data")
  expect_error(
    vi_factor(~., cbind(iris[1:4], same = 2)),
    "`same` never varies",
    class = "elbo_bad_data"
  )
  expect_error(vi_factor(~., iris[1:4], k = 4), "4 columns", class = "elbo_bad_argument")
  expect_error(vi_factor(~., iris[1:4], approx = "flow"), "approx", class = "elbo_bad_argument")
})
