# Support for emmeans. The group effects are left at zero, as they are for lme4.

#' @exportS3Method emmeans::recover_data
recover_data.elbo_glm <- function(object, data = NULL, ...) {
  data <- data %||% fitted_data(object)
  terms <- delete.response(terms(object))
  call <- object$call
  call[c("weights", "offset", "subset")] <- NULL
  weights <- if (!object$partial && nrow(data) == nrow(object$frame)) model.weights(object$frame)
  recovered <- emmeans::recover_data(call, terms, NULL, data = data, ...)
  if (is.data.frame(recovered) && length(weights) == nrow(recovered)) {
    recovered[["(weights)"]] <- weights
  }
  recovered
}

#' @exportS3Method emmeans::emm_basis
emm_basis.elbo_glm <- function(object, trms, xlev, grid, ndraws = 4000, ...) {
  if (is_categorical(object)) {
    refuse(
      "emmeans does not support categorical fits. Use marginaleffects, or {.fn posterior_epred}.",
      "bad_argument"
    )
  }
  # emmeans adds any offset itself.
  object$extras$offset <- NULL
  rows <- prediction_rows(object, grid, NA, FALSE)
  rows$shifted <- !is_ordinal(object)
  local_fixed_seed()
  sample <- resample(object, ndraws)
  x <- bind_blocks(rows$blocks, rows$size)
  kept <- object$basis$kept
  draws <- padded_coefficients(object, rows, sample$globals)
  for (f in length(object$groupings) + seq_along(smooth_blocks(object$smooths)$name)) {
    columns <- rows$factors[[f]]$columns
    kept <- c(kept, ncol(x) + seq_along(columns))
    x <- cbind(x, bind_blocks(columns, rows$size))
    draws <- cbind(
      draws,
      object$response$scale * do.call(cbind, standard_effect_draws(object, sample, f, 1))
    )
  }
  # This makes the means those of the response, excess zeros and all.
  zi <- family_draws(object, sample)$zi
  if (!is.null(zi)) {
    kept <- c(kept, ncol(x) + 1)
    x <- cbind(x, 1)
    draws <- cbind(draws, log1p(-zi))
  }
  # The dropped columns decide which combinations can be estimated.
  nbasis <- matrix(NA)
  if (length(kept) < ncol(x)) {
    fitted <- prediction_rows(object, NULL, NA, TRUE)
    nbasis <- estimability::nonest.basis(bind_blocks(fitted$blocks, fitted$size))
    nbasis <- rbind(nbasis, matrix(0, ncol(x) - nrow(nbasis), ncol(nbasis)))
  }
  link <- if (is_ordinal(object)) {
    "identity"
  } else if (object$family$family == "lognormal") {
    "log"
  } else {
    object$family$link
  }
  family <- if (object$family$family == "binomial") {
    "binomial"
  } else if (object$family$family == "poisson") {
    "poisson"
  } else {
    "other"
  }
  list(
    X = x,
    bhat = replace(colMeans(draws), -kept, NA),
    nbasis = nbasis,
    V = cov(draws[, kept, drop = FALSE]),
    dffun = function(k, dfargs) Inf,
    dfargs = list(),
    misc = emmeans::.std.link.labels(list(family = family, link = link), list()),
    post.beta = draws[, kept, drop = FALSE]
  )
}
