# The core's priors are fixed: normal(0, 2.5) coefficients, half Student-t(3, 0, 2.5) scales and an
# exponential(1) dispersion. The data are standardised here so that those are the default priors.

prior_scale <- 2.5

# Columns with the same span as the model matrix that are uncorrelated and have unit variance. If the
# span holds a constant, that is the first of them. The result has:
#   centre, basis  the core's X is cbind(1, columns - centre) %*% basis
#   kept           the columns that are not redundant
#   to_original    takes the core's coefficients to those of the kept columns
#   constant       the kept columns' coefficients that give a constant of one, or NULL
whitening_basis <- function(sums) {
  centre <- sums$centre
  triangle <- sums$triangle
  if (!all(is.finite(triangle))) {
    refuse("The predictors are too large to compute with. Rescale them.", "bad_data")
  }
  decomposition <- qr(triangle)
  free <- decomposition$pivot[seq_len(decomposition$rank)][-1] - 1
  constant <- find_constant(triangle, decomposition, centre, free)

  basis <- matrix(0, 1 + length(centre), length(free) + !is.null(constant))
  if (is.null(constant)) {
    uncentred <- triangle[, 1 + free, drop = FALSE] + outer(triangle[, 1], centre[free])
    basis[1 + free, ] <- inverse_triangle(uncentred) * sqrt(total_weight(sums))
    basis[1, ] <- centre %*% basis[-1, , drop = FALSE]
  } else {
    basis[c(1, 1 + free), ] <- inverse_triangle(triangle[, c(1, 1 + free), drop = FALSE]) *
      sqrt(variance_divisor(total_weight(sums), sums$size))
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

is_scaled <- function(model) isTRUE(family_rules(model$family)$scaled)

# The `centre` and `scale` of the linear predictor, which is offset + centre + scale × the core's, and the
# `log_constant` that the core's likelihood and prior leave out.
response_scaling <- function(model, totals, has_constant) {
  moments <- column_moments(totals$scalars)
  weight <- total_weight(totals$scalars)
  mean <- moments$mean[1]
  scaling <- list(
    centre = 0,
    scale = 1,
    log_constant = totals$log_constant,
    mean_offset = moments$mean[2]
  )
  if (is_scaled(model)) {
    label <- variable_name(model$formula[[2]])
    if (!is.finite(moments$sd[1])) {
      refuse("{.var {label}} is too large to compute with. Rescale it.", "bad_data")
    }
    if (moments$sd[1] <= 1e-14 * abs(mean)) {
      refuse("{.var {label}} never varies, so there is nothing to model.", "bad_data")
    }
    scaling$centre <- has_constant * mean
    scaling$scale <- if (has_constant) moments$sd[1] else sqrt(moments$square[1])
    scaling$log_constant <- scaling$log_constant - weight * log(scaling$scale)
  } else if (is_categorical(model)) {
    scaling$centre <- has_constant *
      (log(totals$categories[-1] / totals$categories[1]) - scaling$mean_offset)
  } else if (is_ordinal(model)) {
    prior <- threshold_prior(totals$categories, model$family, scaling$mean_offset)
    scaling$threshold_means <- prior$means
    scaling$log_constant <- scaling$order_constant <- prior$log_constant
  } else if (has_constant) {
    # A response with no events, or with nothing else, is taken to have had half of one.
    half <- 0.5 / (weight + 1)
    if (mean <= 0) {
      mean <- half
    }
    if (mean >= 1 && model$family$link != "log") {
      mean <- 1 - half
    }
    scaling$centre <- make.link(model$family$link)$linkfun(mean) - scaling$mean_offset
  }
  scaling
}

# `start` is `cold` if it is a family's own first guess.
standardised_response <- function(rows, model, cold) {
  scaling <- model$response
  if ((scaling$weight_unit %||% 1) != 1) {
    rows$weight <- rows$weight / scaling$weight_unit
  }
  if (is_scaled(model)) {
    standard <- function(x) (x - rows$offset - scaling$centre) / scaling$scale
    rows$y <- standard(rows$y)
    rows$start <- if (cold) rows$y else standard(rows$start)
    rows$offset <- numeric(length(rows$y))
  } else if (is_ordinal(model)) {
    rows$start <- rows$start + cold * scaling$mean_offset
  } else if (!is_categorical(model)) {
    rows$offset <- rows$offset + scaling$centre
  }
  rows
}
