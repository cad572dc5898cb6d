# The core's priors are fixed: normal(0, 2.5) coefficients, half Student-t(3, 0, 2.5) scales and an
# exponential(1) dispersion. The data are standardised here so that those are the default priors.

prior_scale <- 2.5

# Frequency weights count a row that many times. Tiny ones must not make the divisor negative.
variance_divisor <- function(weights) {
  max(sum(weights) - 1, sum(weights) * (1 - 1 / length(weights)))
}

weighted_moments <- function(x, weights) {
  mean <- sum(weights * x) / sum(weights)
  list(mean = mean, sd = sqrt(sum(weights * (x - mean)^2) / variance_divisor(weights)))
}

# Columns with the same span as the model matrix that are uncorrelated and have unit variance. If the
# span holds a constant, that is the first of them. The result has:
#   centre, basis  the core's X is cbind(1, columns - centre) %*% basis
#   kept           the columns that are not redundant
#   to_original    takes the core's coefficients to those of the kept columns
#   constant       the kept columns' coefficients that give a constant of one, or NULL
whitening_basis <- function(blocks, weights, engine) {
  # Any centre near the data keeps precision. The exact means come out of the factorisation.
  few <- unique(round(seq(1, length(weights), length.out = 64)))
  centre <- colMeans(bind_blocks(block_rows(blocks, few), length(few)))
  triangle <- core_column_factor(blocks, centre, weights, engine)
  if (!all(is.finite(triangle))) {
    refuse("The predictors are too large to compute with. Rescale them.", "bad_data")
  }
  decomposition <- qr(triangle)
  free <- decomposition$pivot[seq_len(decomposition$rank)][-1] - 1
  constant <- find_constant(triangle, decomposition, centre, free)

  basis <- matrix(0, 1 + length(centre), length(free) + !is.null(constant))
  if (is.null(constant)) {
    uncentred <- triangle[, 1 + free, drop = FALSE] + outer(triangle[, 1], centre[free])
    basis[1 + free, ] <- inverse_triangle(uncentred) * sqrt(sum(weights))
    basis[1, ] <- centre %*% basis[-1, , drop = FALSE]
  } else {
    basis[c(1, 1 + free), ] <- inverse_triangle(triangle[, c(1, 1 + free), drop = FALSE]) *
      sqrt(variance_divisor(weights))
    basis[1, 1] <- 1
  }
  to_original <- basis[-1, , drop = FALSE]
  if (!is.null(constant)) {
    to_original <- to_original + constant %*% (basis[1, ] - centre %*% to_original)
  }
  kept <- sort(union(free, which(constant != 0)))
  list(
    centre = centre,
    basis = basis,
    kept = kept,
    to_original = to_original[kept, , drop = FALSE],
    constant = constant[kept]
  )
}

# The inverse of the R in a QR decomposition, with signs that do not depend on rounding.
inverse_triangle <- function(columns) {
  if (ncol(columns) == 0) {
    return(matrix(0, 0, 0))
  }
  triangle <- qr.R(qr(columns, tol = 0))
  backsolve(triangle * sign(diag(triangle)), diag(ncol(columns)))
}

# A column that the constant and the free columns explain is x = b + Σ a x_free. The first with
# b != 0 gives the constant as (x - Σ a x_free) / b. The intercept's own column is such a one.
find_constant <- function(triangle, decomposition, centre, free) {
  for (j in setdiff(seq_along(centre), free)) {
    fitted <- qr.coef(decomposition, triangle[, 1 + j])
    shares <- fitted[1 + free] * centre[free]
    b <- centre[j] + fitted[1] - sum(shares)
    size <- abs(centre[j]) + sum(abs(shares)) + sqrt(sum(triangle[, 1 + j]^2)) / abs(triangle[1, 1])
    if (abs(b) > 1e-9 * size) {
      return(replace(numeric(length(centre)), c(j, free), c(1, -fitted[1 + free]) / b))
    }
  }
  NULL
}

# Adds the `centre` and `scale` of the linear predictor: it is offset + centre + scale × the core's.
standardise_response <- function(rows, family, has_constant, label) {
  mean_offset <- sum(rows$weight * rows$offset) / sum(rows$weight)
  rows$centre <- 0
  rows$scale <- 1
  rows$log_constant <- sum(rows$log_constant)
  if (isTRUE(family_rules(family)$scaled)) {
    return(scale_response(rows, has_constant, label))
  }
  if (family$family == "categorical") {
    totals <- c(rowsum(rows$weight, rows$y))
    rows$centre <- has_constant * (log(totals[-1] / totals[1]) - mean_offset)
  } else if (!is.null(rows$categories)) {
    prior <- threshold_prior(rows, family, mean_offset)
    rows$threshold_means <- prior$means
    rows$log_constant <- rows$order_constant <- prior$log_constant
    rows$start <- rows$start + mean_offset
  } else if (has_constant) {
    # A response with no events, or with nothing else, is taken to have had half of one.
    mean <- sum(rows$weight * rows$y) / sum(rows$weight)
    half <- 0.5 / (sum(rows$weight) + 1)
    if (mean == 0) {
      mean <- half
    }
    if (mean == 1 && family$link != "log") {
      mean <- 1 - half
    }
    rows$centre <- make.link(family$link)$linkfun(mean) - mean_offset
    rows$offset <- rows$offset + rows$centre
  }
  rows
}

scale_response <- function(rows, has_constant, label) {
  y <- rows$y - rows$offset
  moments <- weighted_moments(y, rows$weight)
  if (!isTRUE(moments$sd > 1e-14 * abs(moments$mean))) {
    refuse("{.var {label}} never varies, so there is nothing to model.", "bad_data")
  }
  if (!is.finite(moments$sd)) {
    refuse("{.var {label}} is too large to compute with. Rescale it.", "bad_data")
  }
  if (has_constant) {
    rows$centre <- moments$mean
  }
  rows$scale <- if (has_constant) moments$sd else sqrt(sum(rows$weight * y^2) / sum(rows$weight))
  rows$y <- rows$start <- (y - rows$centre) / rows$scale
  rows$offset <- numeric(length(y))
  rows$log_constant <- rows$log_constant - sum(rows$weight) * log(rows$scale)
  rows
}
