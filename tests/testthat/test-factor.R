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
  expect_near(table[, "median"], best$par, 0.05)
  expect_near(table[, "mad_sd"] / errors, rep(1, 10), 0.35)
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
