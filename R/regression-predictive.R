# The rows and the sample that a method of draws works on. brms and rstanarm have other names for two
# arguments, which are taken too.
draw_request <- function(
  fit,
  newdata,
  ndraws,
  re.form,
  allow.new.levels,
  draws = NULL,
  re_formula = re.form,
  allow_new_levels = allow.new.levels,
  ...
) {
  check_no_dots(...)
  list(
    rows = prediction_rows(
      fit,
      newdata,
      re_formula,
      check_flag(allow_new_levels, "allow.new.levels")
    ),
    sample = resample(fit, check_count(draws %||% ndraws %||% 4000, "ndraws"))
  )
}

# Puts the incomplete rows back. Several matrices become the layers of an array.
arrange_draws <- function(matrices, rows) {
  padded <- lapply(matrices, function(draws) {
    if (all(rows$complete)) {
      draws
    } else {
      draws[, replace(cumsum(rows$complete), !rows$complete, NA), drop = FALSE]
    }
  })
  names <- list(NULL, as.character(rows$names), names(matrices))
  if (length(padded) == 1) {
    `dimnames<-`(padded[[1]], names[1:2])
  } else {
    array(unlist(padded), c(dim(padded[[1]]), length(padded)), names)
  }
}

simulated_responses <- function(fit, rows, newdata, sample) {
  weight <- prediction_weights(fit, newdata, length(rows$complete))[rows$complete]
  draws <- response_draws(fit, eta_draws(fit, rows, sample), family_draws(fit, sample), weight)
  if (fit$family$family == "binomial") {
    draws <- round(draws * rep(weight, each = nrow(draws)))
    draws[, which(weight == 0)] <- 0
  }
  arrange_draws(list(draws), rows)
}

#' @rdname posterior_predict
#' @export
posterior_predict.elbo_glm <- function(
  object,
  newdata = NULL,
  ndraws = 4000,
  re.form = NULL,
  allow.new.levels = FALSE,
  ...
) {
  request <- draw_request(object, newdata, ndraws, re.form, allow.new.levels, ...)
  simulated_responses(object, request$rows, newdata, request$sample)
}

#' @rdname posterior_predict
#' @export
posterior_epred.elbo_glm <- function(
  object,
  newdata = NULL,
  ndraws = 4000,
  re.form = NULL,
  allow.new.levels = FALSE,
  ...
) {
  request <- draw_request(object, newdata, ndraws, re.form, allow.new.levels, ...)
  etas <- eta_draws(object, request$rows, request$sample)
  arrange_draws(response_means(object, etas, family_draws(object, request$sample)), request$rows)
}

#' @rdname posterior_predict
#' @export
posterior_linpred.elbo_glm <- function(
  object,
  transform = FALSE,
  newdata = NULL,
  ndraws = 4000,
  re.form = NULL,
  allow.new.levels = FALSE,
  ...
) {
  if (check_flag(transform) && !is.null(object$response$categories)) {
    return(posterior_epred(object, newdata, ndraws, re.form, allow.new.levels, ...))
  }
  request <- draw_request(object, newdata, ndraws, re.form, allow.new.levels, ...)
  request$rows$shifted <- !is_ordinal(object)
  etas <- lapply(
    eta_draws(object, request$rows, request$sample),
    if (transform) inverse_link(object$family) else identity
  )
  arrange_draws(
    setNames(etas, if (is_categorical(object)) object$response$categories[-1]),
    request$rows
  )
}

#' @rdname posterior_predict
#' @export
log_lik.elbo_glm <- function(
  object,
  newdata = NULL,
  ndraws = 4000,
  re.form = NULL,
  allow.new.levels = FALSE,
  ...
) {
  request <- draw_request(object, newdata, ndraws, re.form, allow.new.levels, ...)
  observed <- lapply(observed_rows(object, newdata), `[`, request$rows$complete)
  etas <- eta_draws(object, request$rows, request$sample)
  arrange_draws(
    list(log_lik_draws(object, etas, family_draws(object, request$sample), observed)),
    request$rows
  )
}

# `summarise` takes the log likelihoods of some of the `wanted` rows, and gives a row for each.
#' @export
summarise_log_lik.elbo_glm <- function(
  fit,
  ndraws,
  summarise,
  wanted = NULL,
  observed = observed_rows(fit),
  ...
) {
  check_no_dots(...)
  wanted <- wanted %||% which(observed$weight > 0)
  rows <- subset_rows(prediction_rows(fit, NULL, NULL, TRUE), wanted)
  sample <- resample(fit, ndraws)
  parameters <- family_draws(fit, sample)
  parts <- over_parts(fit, rows, ndraws, function(part, which) {
    summarise(log_lik_draws(
      fit,
      eta_draws(fit, part, sample),
      parameters,
      lapply(observed, `[`, wanted[which])
    ))
  })
  structure(bind_parts(parts), yhash = rlang::hash(observed$y[wanted]))
}

#' @rdname posterior_interval
#' @export
bayes_R2.elbo_glm <- function(object, ndraws = 4000, re.form = NULL, ...) {
  if (!is.null(object$response$categories)) {
    refuse("A response of categories has no R-squared.", "bad_argument")
  }
  request <- draw_request(object, NULL, ndraws, re.form, TRUE, ...)
  parameters <- family_draws(object, request$sample)
  y <- observed_response(object)
  weight <- observed_rows(object)$weight
  parts <- over_parts(object, request$rows, ncol(request$sample$theta), function(part, which) {
    means <- response_means(object, eta_draws(object, part, request$sample), parameters)[[1]]
    errors <- means - rep(y[which], each = nrow(means))
    vapply(
      list(means - mean(y), (means - mean(y))^2, errors, errors^2),
      function(x) drop(x %*% weight[which]),
      means[, 1]
    )
  })
  moments <- rbind(Reduce(`+`, parts$results)) / sum(weight)
  explained <- moments[, 2] - moments[, 1]^2
  explained / (explained + moments[, 4] - moments[, 3]^2)
}
