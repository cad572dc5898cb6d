#' Draws of responses and of their log likelihoods
#'
#' `posterior_predict()` simulates responses from the posterior predictive distribution, and `log_lik()`
#' gives each observation's log likelihood under each draw. Both follow [set.seed()]. They also work
#' through the generics of the same names in rstantools, and pass other packages' fits on to those.
#'
#' For [vi_blackbox()], there is a column for each element of each observed statement's left side, so
#' `log(y) ~ normal(mu, sigma)` predicts `log(y)`. A distribution of several variables has one log
#' likelihood for each row. On new data, `scale()`, `poly()`, `ns()`, `bs()`, `factor()` and summaries
#' such as `mean()`, `sd()` and `max()` keep what they learned from the fitted data.
#'
#' @param object A fit made by [vi_blackbox()].
#' @param newdata A data frame or a named list, or `NULL` for the fitted data. A variable that it leaves
#'   out keeps its value, unless it has as many rows as one that it replaces.
#' @param ndraws A whole number: how many draws to make.
#' @param response A character vector of the observed variables to use, or `NULL` for all.
#' @param ... Not used.
#' @return A matrix with a row for each draw and a column for each observation.
#' @examples
#' fit <- vi_blackbox(list(rate ~ exponential(0.1), count ~ poisson(rate)), InsectSprays)
#' posterior_predict(fit, ndraws = 3)[, 1:5]
#' log_lik(fit, list(count = c(5, 30)), ndraws = 3)
#' @export
posterior_predict <- function(object, ...) UseMethod("posterior_predict")

#' @rdname posterior_predict
#' @export
log_lik <- function(object, ...) UseMethod("log_lik")

# rstantools is too heavy to import, so its generics are mirrored. Their default methods have names of
# their own, or rstantools would find them here and come straight back.
forwarder <- function(generic) {
  function(object, ...) {
    rlang::check_installed(
      "rstantools",
      paste0("to call `", generic, "()` on other packages' fits.")
    )
    getExportedValue("rstantools", generic)(object, ...)
  }
}

#' @rawNamespace S3method(posterior_predict, default, forward_posterior_predict)
#' @rawNamespace S3method(rstantools::posterior_predict, elbo_model)
forward_posterior_predict <- forwarder("posterior_predict")

#' @rawNamespace S3method(log_lik, default, forward_log_lik)
#' @rawNamespace S3method(rstantools::log_lik, elbo_model)
forward_log_lik <- forwarder("log_lik")
