# The posterior of the linear predictor of `rows`, as prediction_rows() gives them: its exact mean,
# its draws, or its moments. For an ordinal fit it includes the thresholds' common shift, unless
# `rows$shifted` is FALSE.

# For all columns of the model matrix, with zero for those that play no part.
padded_coefficients <- function(fit, rows, globals) {
  coefficients <- matrix(0, ncol(globals), length(fit$columns))
  coefficients[, fit$basis$kept] <- coefficient_draws(fit, globals)
  if (isFALSE(rows$shifted)) {
    coefficients[, 1] <- 0
  }
  coefficients
}

predictor_mean <- function(fit, rows) {
  stored <- fit$posterior
  eta <- rows$offset +
    times_blocks(rows$blocks, padded_coefficients(fit, rows, stored$globals %*% stored$weights))
  for (f in seq_along(rows$factors)) {
    factor <- rows$factors[[f]]
    means <- effect_moments(fit, f)$mean
    for (j in seq_along(factor$columns)) {
      eta <- eta + factor$columns[[j]] * c(0, fit$response$scale * means[j, ])[factor$level + 1L]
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
    if (!length(levels)) {
      next
    }
    effects <- standard_effect_draws(fit, sample, f, levels)
    if (f > length(fit$groupings)) {
      eta <- eta +
        tcrossprod(
          fit$response$scale * do.call(cbind, effects),
          bind_blocks(factor$columns, rows$size)
        )
      next
    }
    for (j in seq_along(effects)) {
      z <- fit$response$scale * factor$columns[[j]] * (factor$level > 0)
      picked <- effects[[j]][, match(factor$level, levels, 1L), drop = FALSE]
      eta <- eta + if (all(z == z[1])) z[1] * picked else rep(z, each = nrow(eta)) * picked
    }
  }
  eta
}

has_new_levels <- function(rows) {
  any(vapply(rows$factors, function(factor) any(factor$new != 0), NA))
}

# What new levels add to `predictor_draws()`. Each has effects of its own, drawn from their population.
new_level_draws <- function(fit, rows, sample) {
  roots <- core_natural_parameters(fit$structure, sample$theta)$roots
  ndraws <- ncol(sample$theta)
  total <- 0
  for (f in which(vapply(rows$factors, function(factor) any(factor$new != 0), NA))) {
    factor <- rows$factors[[f]]
    id <- match(factor$new, unique(factor$new))
    z <- fit$response$scale * bind_blocks(factor$columns, rows$size) * (factor$new != 0)
    for (b in seq_len(ncol(z))) {
      shared <- ncol(roots[[f]]) == 1
      loadings <- if (shared) {
        outer(c(roots[[f]]), z[, b])
      } else {
        tcrossprod(roots[[f]][, (b - 1) * ncol(z) + seq_len(ncol(z)), drop = FALSE], z)
      }
      total <- total + loadings * matrix(rnorm(ndraws * max(id)), ndraws)[, id, drop = FALSE]
    }
  }
  total
}

# The variance that new levels add: a row for each row of the flattened `covariances`, and a column
# for each of `rows`.
new_level_variance <- function(fit, rows, covariances) {
  parts <- Map(
    function(factor, flat) {
      if (is.null(factor$new)) {
        return(0)
      }
      z <- bind_blocks(factor$columns, rows$size) * (factor$new != 0)
      width <- seq_len(ncol(z))
      tcrossprod(
        flat,
        z[, rep(width, length(width)), drop = FALSE] *
          z[, rep(width, each = length(width)), drop = FALSE]
      )
    },
    rows$factors,
    covariances
  )
  fit$response$scale^2 * Reduce(`+`, parts)
}

# The mean, variance and third central moment, and the variance that comes from the globals.
predictor_moments <- function(fit, rows) {
  stored <- fit$posterior
  basis <- fit$basis
  if (isFALSE(rows$shifted)) {
    basis$basis[1, ] <- basis$basis[1, ] - basis$to_original[1, ]
  }
  design <- core_design(basis, rows$blocks, rows$size, rows$factors)
  engine <- engine_settings(fit$control)
  scale <- fit$response$scale
  total <- list(mean = predictor_mean(fit, rows), variance = 0, third = 0, global_variance = 0)
  at_zero <- padded_coefficients(fit, rows, matrix(0, nrow(stored$globals), 1))
  middle <- (total$mean - rows$offset - times_blocks(rows$blocks, at_zero)) / scale
  for (cell in theta_cells(stored)) {
    share <- sum(stored$weights[cell])
    within <- core_predictor_moments(
      fit$structure,
      stored$local,
      design,
      stored$theta[, cell, drop = FALSE],
      stored$globals[, cell, drop = FALSE],
      stored$weights[cell] / share,
      engine
    )
    apart <- within$mean - middle
    total$variance <- total$variance + share * scale^2 * (within$variance + apart * apart)
    total$third <- total$third +
      share * scale^3 * (within$third + apart * (3 * within$variance + apart * apart))
    total$global_variance <- total$global_variance + share * within$global_variance
  }
  total
}

# Up to 16 sets of draws that each count as having one θ. Each split halves a set along its widest
# coordinate, until all are narrow.
theta_cells <- function(stored, cell = seq_along(stored$weights), splits = 4) {
  theta <- stored$theta[, cell, drop = FALSE]
  weights <- stored$weights[cell] / sum(stored$weights[cell])
  centred <- theta - drop(theta %*% weights)
  variances <- centred^2 %*% weights
  if (splits == 0 || !length(stored$local$id) || stored$local$decoupled || !any(variances > 0.01)) {
    return(list(cell))
  }
  high <- centred[which.max(variances), ] > 0
  c(theta_cells(stored, cell[high], splits - 1), theta_cells(stored, cell[!high], splits - 1))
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
