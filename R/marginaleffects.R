# Support for marginaleffects, and for insight, through which it finds a model's variables.

.onLoad <- function(libname, pkgname) {
  options(
    marginaleffects_model_classes = union(getOption("marginaleffects_model_classes"), "elbo_glm")
  )
}

# A contrast subtracts the draws of two calls, so every call must use the same ones.
#' @exportS3Method marginaleffects::get_predict
get_predict.elbo_glm <- function(model, newdata = fitted_data(model), type = "response", ...) {
  local_fixed_seed()
  method <- list(
    response = posterior_epred,
    link = posterior_linpred,
    prediction = posterior_predict
  )
  method <- method[[check_choice(type %||% "response", names(method), "type")]]
  options <- list(...)
  options <- options[
    names(options) %in% c("ndraws", "re.form", "re_formula", "allow.new.levels", "allow_new_levels")
  ]
  draws <- do.call(method, c(list(model, newdata = as.data.frame(newdata)), options))
  result <- data.frame(
    rowid = rep_len(newdata[["rowid"]] %||% seq_len(nrow(newdata)), length(draws) / nrow(draws))
  )
  if (length(dim(draws)) == 3) {
    result$group <- rep(dimnames(draws)[[3]], each = nrow(newdata))
  }
  dim(draws) <- c(nrow(draws), nrow(result))
  result$estimate <- drop(core_quantiles(draws, numeric(), 0.5, engine_settings(model$control)))
  structure(result, posterior_draws = t(draws))
}

#' @exportS3Method marginaleffects::get_coef
get_coef.elbo_glm <- function(model, ...) fixef(model)

# The draws carry the uncertainty, so the delta method, which would call these, is never used.
#' @exportS3Method marginaleffects::get_vcov
get_vcov.elbo_glm <- function(model, ...) NULL

#' @exportS3Method marginaleffects::set_coef
set_coef.elbo_glm <- function(model, coefs, ...) {
  refuse(
    "A posterior's coefficients can't be set. Its draws carry the uncertainty.",
    "bad_argument"
  )
}

#' @exportS3Method insight::get_data
get_data.elbo_glm <- function(x, ...) fitted_data(x)

#' @exportS3Method insight::find_formula
find_formula.elbo_glm <- function(x, ...) {
  bars <- lapply(split_bars(x$formula[[3]])$bars, function(bar) {
    as.formula(call("~", bar), environment(x$formula))
  })
  parts <- list(
    conditional = formula(x, fixed.only = TRUE),
    random = if (length(bars) == 1) bars[[1]] else bars
  )
  structure(Filter(length, parts), class = c("insight_formula", "list"))
}
