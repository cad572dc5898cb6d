for (path in list.files(test_path("saved"), full.names = TRUE)) {
  test_that(paste("a saved fit opens whole:", basename(path)), {
    saved <- readRDS(path)
    skip_without(if (length(saved$fit$smooths)) "mgcv")
    # Simulated answers may change by their noise.
    expect_equal(saved_answers(saved$fit, saved$newdata), saved$answers, tolerance = 0.05)
    expect_equal(estimates(saved$fit), saved$answers$summary, tolerance = 1e-3)
    expect_true(all(is.finite(as.matrix(saved$fit, ndraws = 50))))
    expect_s3_class(plot(saved$fit), "ggplot")
  })
}

test_that("every kind of fit has a saved one", {
  kinds <- vapply(
    list.files(test_path("saved"), full.names = TRUE),
    function(path) class(readRDS(path)$fit)[1],
    ""
  )
  expect_setequal(
    kinds,
    paste0("elbo_", c("glm", "model", "blackbox", "select", "mixture", "factor"))
  )
})
