trace_block <- function(block, data = list(), adaptive = FALSE) {
  parsed <- elbo:::read_model(elbo:::model_expressions(NULL, block), names(data), globalenv())
  elbo:::trace_model(parsed, data, globalenv(), adaptive)
}

test_engine <- function(...) elbo:::engine_settings(vi_control(threads = 1, ...))

# The log density at `x`, in the model's unconstrained coordinates, and then its gradient.
log_joint <- function(tracer, x, ...) {
  elbo:::core_log_joint(tracer$graph, rbind(x + 0), test_engine(...))
}

finite_differences <- function(f, x, step = 1e-5) {
  vapply(
    seq_along(x),
    function(j) {
      nudge <- step * (seq_along(x) == j)
      (f(x + nudge) - f(x - nudge)) / (2 * step)
    },
    0
  )
}

# The model's value is that of `truth`, and its gradient is that of `truth` by finite differences.
expect_log_joint <- function(block, x, truth, data = list()) {
  tracer <- trace_block(block, data)
  wanted <- c(truth(x), finite_differences(truth, x))
  for (simd in c("avx512", "portable")) {
    testthat::expect_equal(
      c(log_joint(tracer, x, simd = simd)),
      wanted,
      tolerance = 1e-6,
      label = deparse1(block)
    )
  }
}

# Means and sds are within `within` of each true sd. `truth` has a row of those for each variable.
expect_moments <- function(fit, truth, within = 0.1) {
  draws <- plain_draws(fit, ndraws = 20000, variable = rownames(truth))
  expect_near(c(colMeans(draws), apply(draws, 2, sd)), c(truth), within * truth[, 2])
}

schools <- list(J = 8, y = c(28, 8, -3, 7, -1, 1, 18, 12), sigma = c(15, 10, 16, 11, 9, 11, 10, 18))

expect_mistake <- function(block, message, data = list(), class = "elbo_bad_model") {
  error <- testthat::expect_error(vi_blackbox(block, data), class = class)
  testthat::expect_match(gsub("\\s+", " ", conditionMessage(error)), message, fixed = TRUE)
}
