# How near a sweep over the rows comes to the machine's limits. It needs a compiler.

# A sweep is timed as the difference between a fit that stops early and one that runs on.
sweep_seconds <- function(model, ...) {
  run <- function(max_iter) {
    control <- vi_control(max_iter = max_iter, tolerance = 1e-300, progress = FALSE, ...)
    fit <- NULL
    time <- seconds(function() {
      fit <<- vi_glm(model$formula, model$data, model$family, control = control)
    })
    c(time, vi_diagnostics(fit)$sweeps)
  }
  difference <- run(25) - run(5)
  difference[1] / difference[2]
}

kernel_part <- function() {
  Rcpp::sourceCpp(file.path("bench", "bandwidth.cpp"), env = environment())
  model <- simulated_models$logistic()
  time <- sweep_seconds(model)
  # A sweep reads a row's 24 padded columns twice, and reads or writes 17 other numbers of it.
  speed <- nrow(model$data) * 8 * (2 * 24 + 17) / time
  peak <- read_bandwidth(2)
  cat(sprintf(
    "\nA sweep takes %.0f ns a row, and moves %.0f GB/s: %.0f%% of the %.0f GB/s at which two threads can read.\n",
    1e9 * time / nrow(model$data),
    speed / 1e9,
    100 * speed / peak,
    peak / 1e9
  ))
  others <- c(
    `one thread` = sweep_seconds(model, threads = 1),
    AVX2 = sweep_seconds(model, simd = "avx2"),
    portable = sweep_seconds(model, simd = "portable")
  )
  cat(sprintf("With %s it takes %.1f times as long.\n", names(others), others / time), sep = "")
}
