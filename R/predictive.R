#' Draws of responses, means and log likelihoods
#'
#' `posterior_predict()` simulates responses from the posterior predictive distribution.
#' `posterior_epred()` gives draws of their means, `posterior_linpred()` of the linear predictor, and
#' `log_lik()` of each observation's log likelihood. All follow [set.seed()]. They also work through the
#' generics of the same names in rstantools, and pass other packages' fits on to those.
#'
#' For [vi_glm()], a binomial response is simulated as its number of successes, and a category as its
#' number. The rows of one new level share its effect, which is drawn afresh.
#'
#' For [vi_blackbox()], there is a column for each element of each observed statement's left side, so
#' `log(y) ~ normal(mu, sigma)` predicts `log(y)`. A distribution of several variables has one log
#' likelihood for each row, and `target()` has none.
#' On new data, `scale()`, `poly()`, `ns()`, `bs()`, `factor()` and summaries
#' such as `mean()`, `sd()` and `max()` keep what they learned from the fitted data. A variable that
#' `newdata` leaves out keeps its value, unless it has as many rows as one that is replaced.
#'
#' @param object A fit made by [vi_glm()], or for `posterior_predict()` and `log_lik()` by [vi_blackbox()].
#' @param newdata A data frame or a named list, or `NULL` for the fitted data.
#' @param ndraws A whole number: how many draws to make.
#' @inheritParams predict.elbo_glm
#' @param transform `TRUE` or `FALSE`: whether to apply the inverse link.
#' @param response A character vector of the observed variables to use, or `NULL` for all.
#' @param ... For [vi_glm()], `draws`, `re_formula` and `allow_new_levels`, which are what rstanarm and brms
#'   call those arguments.
#' @return A matrix with a row for each draw and a column for each observation. Category probabilities,
#'   and the linear predictors of a categorical fit, add a third dimension.
#' @examples
#' fit <- vi_glm(count ~ spray, InsectSprays, poisson())
#' posterior_predict(fit, ndraws = 3)[, 1:5]
#' log_lik(fit, data.frame(spray = "A", count = c(5, 30)), ndraws = 3)
#' @export
posterior_predict <- function(object, ...) UseMethod("posterior_predict")

#' @rdname posterior_predict
#' @export
posterior_epred <- function(object, ...) UseMethod("posterior_epred")

#' @rdname posterior_predict
#' @export
posterior_linpred <- function(object, transform = FALSE, ...) UseMethod("posterior_linpred")

#' @rdname posterior_predict
#' @export
log_lik <- function(object, ...) UseMethod("log_lik")

#' Intervals and explained variance
#'
#' `posterior_interval()` and `confint()` give central posterior intervals. `bayes_R2()` gives draws of the
#' variance of the fitted means, as a share of that plus the variance of the residuals.
#'
#' @param object A fit of class `elbo_fit`, which for `bayes_R2()` is made by [vi_glm()].
#' @param prob,level A number between 0 and 1: the probability in each interval.
#' @param pars A character vector of parameters, named as in the draws, or `NULL` for all.
#' @param parm A character or index vector of parameters. A regression's coefficients are named as in
#'   [fixef()], and its other parameters as in the draws.
#' @inheritParams posterior_predict
#' @param ... Not used.
#' @return A matrix with a row for each parameter, or for `bayes_R2()` a vector of draws.
#' @examples
#' fit <- vi_glm(dist ~ speed, cars)
#' confint(fit)
#' median(bayes_R2(fit))
#' @export
posterior_interval <- function(object, ...) UseMethod("posterior_interval")

#' @rdname posterior_interval
#' @export
bayes_R2 <- function(object, ...) UseMethod("bayes_R2")

#' @rdname posterior_interval
#' @export
posterior_interval.elbo_fit <- function(object, prob = 0.9, pars = NULL, ...) {
  check_no_dots(...)
  table <- parameter_table(object, check_probability(prob))
  table[if (is.null(pars)) TRUE else match_variables(pars, rownames(table)), 3:4, drop = FALSE]
}

#' @rdname posterior_interval
#' @export
confint.elbo_fit <- function(object, parm, level = 0.95, ...) {
  table <- posterior_interval(object, check_probability(level), ...)
  colnames(table) <- sub("%", " %", colnames(table))
  if (inherits(object, "elbo_glm")) {
    rownames(table)[is_coefficient(rownames(table))] <- names(fixef(object))
  }
  if (missing(parm)) {
    return(table)
  }
  check_argument(
    all(parm %in% if (is.character(parm)) rownames(table) else seq_len(nrow(table))),
    parm,
    "among the fit's parameters",
    "parm"
  )
  table[parm, , drop = FALSE]
}

# rstantools is too heavy to import, so its generics are mirrored. Their default methods have names of
# their own, or rstantools would find them here and come straight back.
forwarder <- function(generic) {
  function(object, ...) {
    if (inherits(object, "elbo_fit")) {
      refuse("{.fn {generic}} has no meaning for this kind of fit.", "bad_argument")
    }
    rlang::check_installed(
      "rstantools",
      paste0("to call `", generic, "()` on other packages' fits.")
    )
    getExportedValue("rstantools", generic)(object, ...)
  }
}

#' @evalNamespace mirrored_methods()
forward_posterior_predict <- forwarder("posterior_predict")
forward_posterior_epred <- forwarder("posterior_epred")
forward_posterior_linpred <- function(object, transform = FALSE, ...) {
  forwarder("posterior_linpred")(object, transform = transform, ...)
}
forward_log_lik <- forwarder("log_lik")
forward_posterior_interval <- forwarder("posterior_interval")
forward_bayes_R2 <- forwarder("bayes_R2")
forward_prior_summary <- forwarder("prior_summary")

# The lines of NAMESPACE that register those, and our own methods on the generics of rstantools.
mirrored_methods <- function() {
  generics <- sub("forward_", "", ls(topenv(), pattern = "^forward_"))
  methods <- expand.grid(generic = generics, class = c("elbo_fit", "elbo_glm", "elbo_model"))
  methods <- methods[paste(methods$generic, methods$class, sep = ".") %in% ls(topenv()), ]
  c(
    sprintf("S3method(%1$s,default,forward_%1$s)", generics),
    sprintf("S3method(rstantools::%s,%s)", methods$generic, methods$class)
  )
}
