# The posterior of the linear predictor of `rows`, as prediction_rows() gives them: its exact mean,
# its draws, or its moments. For an ordinal fit it includes the thresholds' common shift, unless
# `rows$shifted` is FALSE.

# For all columns of the model matrix, with zero for those that play no part.
padded_coefficients <- function(fit, rows, globals) {
  coefficients <- matrix(0, ncol(globals), length(fit$recipe$names))
  coefficients[, fit$basis$kept] <- coefficient_draws(fit, globals)
  if (isFALSE(rows$shifted)) coefficients[, 1] <- 0
  coefficients
}

predictor_mean <- function(fit, rows) {
  stored <- fit$posterior
  eta <- rows$offset + times_blocks(rows$blocks, padded_coefficients(fit, rows, stored$globals %*% stored$weights))
  for (f in seq_along(rows$factors)) {
    factor <- rows$factors[[f]]
    for (j in seq_along(factor$columns)) {
      eta <- eta + factor$columns[[j]] * c(0, fit$response$scale * stored$effects[[f]]$mean[j, ])[factor$level + 1L]
    }
  }
  eta
}

# Draws by rows, with no effect for a new level.
predictor_draws <- function(fit, rows, sample) {
  x <- cbind(bind_blocks(rows$blocks, rows$size), rows$offset)
  eta <- tcrossprod(cbind(padded_coefficients(fit, rows, sample$globals), 1), x)
  for (f in seq_along(rows$factors)) {
    factor <- rows$factors[[f]]
    levels <- setdiff(factor$level, 0L)
    if (!length(levels)) next
    effects <- standard_effect_draws(fit, sample, f, levels)
    for (j in seq_along(effects)) {
      z <- fit$response$scale * factor$columns[[j]] * (factor$level > 0)
      picked <- effects[[j]][, match(factor$level, levels, 1L), drop = FALSE]
      eta <- eta + if (all(z == z[1])) z[1] * picked else rep(z, each = nrow(eta)) * picked
    }
  }
  eta
}

has_new_levels <- function(rows) any(vapply(rows$factors, function(factor) any(factor$new), NA))

# The variance that new levels add: a row for each row of the flattened `covariances`, and a column
# for each of `rows`.
new_level_variance <- function(fit, rows, covariances) {
  parts <- Map(function(factor, flat) {
    z <- bind_blocks(factor$columns, rows$size) * factor$new
    width <- seq_len(ncol(z))
    tcrossprod(flat, z[, rep(width, length(width)), drop = FALSE] * z[, rep(width, each = length(width)), drop = FALSE])
  }, rows$factors, covariances)
  fit$response$scale^2 * Reduce(`+`, parts)
}

# The mean, variance and third central moment, and the variance that comes from the globals.
predictor_moments <- function(fit, rows) {
  stored <- fit$posterior
  basis <- fit$basis
  if (isFALSE(rows$shifted)) basis$basis[1, ] <- basis$basis[1, ] - basis$to_original[1, ]
  moments <- core_predictor_moments(
    fit$structure, stored$local, core_design(basis, rows$blocks, rows$size, rows$factors),
    stored$theta, stored$globals, stored$weights, engine_settings(fit$control)
  )
  scale <- fit$response$scale
  list(
    mean = predictor_mean(fit, rows), variance = scale^2 * moments$variance, third = scale^3 * moments$third,
    global_variance = moments$global_variance
  )
}

# A function from standard normal scores to values with these moments: Wilson and Hilferty's cube,
# which is (2 / skew) ((1 + g score - g²)³ - 1) with g = skew / 6.
moment_quantile <- function(mean, variance, third) {
  sd <- sqrt(variance)
  g <- third / pmax(variance * sd, 1e-300) / 6
  function(score) {
    step <- score - g
    mean + sd * step * (1 + g * step * (1 + g * step / 3))
  }
}
