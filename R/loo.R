#' Leave-one-out cross-validation
#'
#' Methods for the generics of the loo package, which estimate how well a fit predicts each observation
#' from the others. Compare the results with [loo::loo_compare()].
#'
#' @param x A fit made by [vi_blackbox()].
#' @param ndraws A whole number: how many draws to use.
#' @param ... Passed to [log_lik()], such as `newdata` or `response`.
#' @return An object of class `loo`.
#' @examplesIf requireNamespace("loo", quietly = TRUE)
#' fit <- vi_blackbox(list(rate ~ exponential(0.1), count ~ poisson(rate)), InsectSprays)
#' loo::loo(fit)
#' @exportS3Method loo::loo
loo.elbo_fit <- function(x, ndraws = 4000, ...) {
  pointwise <- log_lik(x, ndraws = ndraws, ...)
  structure(
    loo::loo(pointwise, r_eff = rep(1, ncol(pointwise))),
    model_name = deparse1(substitute(x))
  )
}
