#' @rdname prior_summary
#' @export
prior_predict <- function(object, newdata = NULL, ndraws = 1000) {
  check_argument(inherits(object, "elbo_glm"), class(object), "a fit made by vi_glm()", "object")
  check_count(ndraws)
  if (any(startsWith(object$priors$prior, "flat("))) {
    refuse("{.fn flat} is improper, so it can't be simulated.", "bad_prior")
  }
  parts <- by_component(object, NULL, function(component, sample) {
    prior_sample(component$structure, component$basis, ndraws)
  })
  sample <- lapply(c(theta = "theta", globals = "globals"), function(name) {
    do.call(rbind, lapply(parts, `[[`, name))
  })
  rows <- all_new(prediction_rows(object, newdata, NULL, TRUE))
  simulated_responses(object, rows, newdata, sample)
}

# Draws of θ and the core's coefficients, in columns.
prior_sample <- function(structure, basis, ndraws) {
  quantity <- function(prior) distribution_quantile(as_distribution(prior), runif(ndraws))
  scalar <- function(prior) {
    unconstrained(core_value(prior, quantity(prior)), c(prior$lower, prior$upper))
  }
  theta <- lapply(structure$factors, function(factor) {
    term <- rep(seq_along(factor$terms), factor$terms)[seq_along(factor$scales)]
    Map(
      function(scales, shape) {
        width <- length(scales)
        shapes <- shape + (width - 1 - sequence(seq_len(width - 1))) / 2
        c(
          lapply(scales, scalar),
          lapply(shapes, function(shape) qlogis(rbeta(ndraws, shape, shape)) / 2)
        )
      },
      split(factor$scales, term),
      factor$lkj_shapes
    )
  })
  theta <- c(theta, lapply(structure$family, scalar))

  coefficients <- matrix(rnorm(structure$coefficients * ndraws, 0, prior_scale), ncol = ndraws)
  for (priors in split_horseshoes(basis$other_priors)) {
    values <- if (priors[[1]]$name == "horseshoe") {
      half_t <- function(size, df, scale) abs(scale * rt(size * ndraws, df))
      inverse_gamma <- function(shape, scale) scale / rgamma(ndraws, shape)
      t(matrix(
        horseshoe_scales(priors, half_t, inverse_gamma) * rnorm(ndraws * length(priors)),
        ndraws
      ))
    } else {
      rbind(quantity(priors[[1]]))
    }
    for (j in seq_along(priors)) {
      coefficients[priors[[j]]$coefficient, ] <- core_value(priors[[j]], values[j, ])
    }
  }
  if (length(structure$threshold_means)) {
    thresholds <- ordered_normals(structure$threshold_means, ndraws)
    theta <- c(theta, list(log(thresholds[, -1] - thresholds[, -ncol(thresholds)])))
    coefficients[1, ] <- mean(structure$threshold_means) - rowMeans(thresholds)
  }
  list(
    theta = matrix(as.double(unlist(theta)), ncol = ndraws, byrow = TRUE),
    globals = coefficients
  )
}

# By Gibbs sweeps from sorted draws, which are exact if the means are equal.
ordered_normals <- function(means, ndraws) {
  size <- length(means)
  draws <- matrix(rnorm(ndraws * size, rep(means, each = ndraws), prior_scale), ndraws)
  draws <- cbind(-Inf, matrix(draws[order(row(draws), draws)], ndraws, byrow = TRUE), Inf)
  for (k in rep(seq_len(size), 20)) {
    ends <- pnorm(draws[, c(k, k + 2), drop = FALSE], means[k], prior_scale)
    draws[, k + 1] <- qnorm(runif(ndraws, ends[, 1], ends[, 2]), means[k], prior_scale)
  }
  draws[, 1 + seq_len(size), drop = FALSE]
}

# Coefficients with the same horseshoe share its global scale. Any other prior stands alone.
split_horseshoes <- function(priors) {
  split(
    priors,
    in_order(vapply(
      priors,
      function(prior) {
        if (prior$name == "horseshoe") prior$text else as.character(prior$coefficient)
      },
      ""
    ))
  )
}

# The sds of the regularised horseshoe (Piironen and Vehtari, 2017), from makers of its random parts.
horseshoe_scales <- function(priors, half_t, inverse_gamma) {
  p <- as.list(priors[[1]]$parameters)
  scales <- half_t(1, p$df_global, p$scale_global) * half_t(length(priors), p$df, 1)
  if (is.infinite(p$scale_slab)) {
    return(scales)
  }
  scales / sqrt(1 + scales^2 / inverse_gamma(p$df_slab / 2, p$df_slab * p$scale_slab^2 / 2))
}
