# tools/robustness runs 10,000 of these.
test_that("random formulas, models and data give a sound fit or a classed error", {
  skip_on_cran()
  skip_without("mgcv", "tibble", "Matrix")
  results <- lapply(1:150, run_case)
  outcomes <- vapply(results, `[[`, "", "outcome")
  faults <- vapply(
    which(outcomes == "fault"),
    function(seed) paste(seed, results[[seed]]$detail),
    ""
  )
  expect_identical(faults, character())
  expect_gt(mean(outcomes == "sound"), 0.3)
})
