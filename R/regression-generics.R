#' What a regression was fitted to
#'
#' Methods for the generics of stats, with the shapes that lme4 gives them.
#'
#' @param object,x,formula A fit made by [vi_glm()].
#' @param fixed.only `TRUE` or `FALSE`: whether to leave out the group terms.
#' @param type A string: `"response"`, `"pearson"` or `"deviance"`. As in lme4, the default is the last for
#'   the binomial, Poisson, negative binomial and Gamma families, and otherwise the first.
#' @param formula. A formula, as for [update.formula()].
#' @param evaluate `TRUE` or `FALSE`: whether to fit the updated call, or return it.
#' @param ... For `update()`, the arguments to change. For `residuals()`, passed to [predict.elbo_glm()].
#' @return `logLik()` is the log likelihood at the posterior means, given the group effects. Its `df` is
#'   `NA` where there are group terms or smooths, since no count is honest there: compare such fits by
#'   [loo][loo.elbo_fit()] or [log_evidence()]. `model.matrix()` is that of the coefficients. `update()`
#'   starts from the old fit if that had 10,000 rows or more and the model is the same. The others are as their
#'   generics describe.
#' @examples
#' fit <- vi_glm(weight ~ Time + (1 | Chick), ChickWeight)
#' formula(fit, fixed.only = TRUE)
#' head(residuals(fit))
#' @export
formula.elbo_glm <- function(x, fixed.only = FALSE, ...) {
  if (check_flag(fixed.only)) formula(terms(x)) else x$formula
}

# A smooth stands as its variables.
#' @rdname formula.elbo_glm
#' @export
terms.elbo_glm <- function(x, fixed.only = TRUE, ...) {
  if (!check_flag(fixed.only)) {
    return(attr(x$frame, "terms"))
  }
  fixed <- formula(x$parsed$fixed)
  for (variable in unlist(lapply(x$parsed$smooths, `[[`, "variables"))) {
    fixed[[3]] <- call("+", fixed[[3]], variable)
  }
  with_predvars(terms(fixed), x$frame)
}

#' @rdname formula.elbo_glm
#' @export
model.frame.elbo_glm <- function(formula, fixed.only = FALSE, ...) {
  if (!check_flag(fixed.only)) {
    return(own_frame(formula))
  }
  terms <- terms(formula)
  structure(
    own_frame(formula)[names(attr(terms, "dataClasses"))],
    terms = terms,
    na.action = formula$na.action
  )
}

#' @rdname formula.elbo_glm
#' @export
model.matrix.elbo_glm <- function(object, ...) {
  rows <- prediction_rows(object, NULL, NA, TRUE)
  x <- `dimnames<-`(bind_blocks(rows$blocks, rows$size), list(rows$names, object$columns))
  x[, object$basis$kept, drop = FALSE]
}

#' @rdname formula.elbo_glm
#' @export
nobs.elbo_glm <- function(object, ...) object$nobs

#' @rdname formula.elbo_glm
#' @export
family.elbo_glm <- function(object, ...) {
  get(object$family$family, mode = "function")(object$family$link)
}

#' @rdname formula.elbo_glm
#' @export
weights.elbo_glm <- function(object, ...) naresid(object$na.action, observed_rows(object)$weight)

mean_parameters <- function(fit) {
  lapply(family_draws(fit, fit$posterior), function(draws) sum(draws * fit$posterior$weights))
}

#' @rdname formula.elbo_glm
#' @export
logLik.elbo_glm <- function(object, ...) {
  rows <- prediction_rows(object, NULL, NULL, TRUE)
  etas <- by_component(object, NULL, function(component, sample) {
    rbind(predictor_mean(component, rows))
  })
  value <- sum(log_lik_draws(object, etas, mean_parameters(object), observed_rows(object)))
  df <- if (length(object$structure$factors)) {
    NA_real_
  } else {
    ncol(parameter_draws(object, object$posterior))
  }
  structure(value, df = df, nobs = object$nobs, class = "logLik")
}

#' @rdname formula.elbo_glm
#' @export
residuals.elbo_glm <- function(object, type = NULL, ...) {
  family <- object$family$family
  if (!is.null(object$response$categories)) {
    refuse("A response of categories has no residuals.", "bad_argument")
  }
  has_deviance <- family %in% c("binomial", "poisson", "negbinomial", "Gamma")
  type <- check_choice(
    type %||% if (has_deviance) "deviance" else "response",
    c("response", "pearson", if (has_deviance || family == "gaussian") "deviance"),
    "type"
  )
  padded <- function(x) naresid(object$na.action, x)
  y <- padded(observed_response(object))
  mean <- fitted(object, ...)
  if (type == "response") {
    return(y - mean)
  }
  weight <- padded(observed_rows(object)$weight)
  p <- mean_parameters(object)
  # As in glm(), the dispersion of a Gaussian or Gamma response is left in.
  if (family %in% c("gaussian", "Gamma")) {
    p[] <- 1
  }
  rules <- family_rules(object$family)
  if (type == "pearson") {
    mu <- if (is.null(rules$mean)) mean else inverse_link(object$family)(predict(object, ...))
    return((y - mean) / sqrt(rules$variance(mu, p, weight)))
  }
  known <- which(weight > 0)
  gain <- function(mu) rules$log_density(y[known], mu[known], p, weight[known])
  sign(y - mean) * replace(weight, known, sqrt(2 * pmax(gain(y) - gain(mean), 0)))
}

#' @export
anova.elbo_fit <- function(object, ...) {
  refuse(
    c(
      "A Bayesian fit has no analysis of deviance.",
      i = "Compare fits with {.fn loo::loo} or {.fn log_evidence}."
    ),
    "bad_argument"
  )
}

#' @export
deviance.elbo_glm <- function(object, ...) -2 * c(logLik(object))

#' @export
df.residual.elbo_glm <- function(object, ...) object$nobs - attr(logLik(object), "df")

#' @exportS3Method lme4::ngrps
ngrps.elbo_glm <- function(object, ...) {
  setNames(lengths(lapply(object$groupings, `[[`, "levels")), grouping_names(object$groupings))
}

#' @export
coef.summary.elbo_fit <- function(object, ...) object$parameters

# The variables that the model uses, as they were before the formula transformed them.
fitted_data <- function(fit) {
  plain <- own_frame(fit)[names(fit$frame) %in% all.vars(fit$formula)]
  structure(c(plain, fit$variables), class = "data.frame", row.names = attr(fit$frame, "row.names"))
}
