# From the core's sample of θ and the globals to the parameters that users know.

# The seed is for the group effects.
#' @export
resample.elbo_glm <- function(fit, ndraws) {
  stored <- fit$posterior
  picked <- systematic_picks(stored$weights, ndraws)
  list(
    theta = smoothed(stored$theta, stored$weights, picked, 0.8 * stored$theta_points^(-1 / 3)),
    globals = smoothed(
      stored$globals,
      stored$weights,
      picked,
      if (is.null(stored$local)) 0 else 0.03
    ),
    seed = sample.int(.Machine$integer.max, 1)
  )
}

# Makes repeated picks distinct, and keeps the mean and covariance (Liu and West, 2001). The noise is
# another draw's deviation from the mean, which has the right covariance with no matrix to factor.
smoothed <- function(values, weights, picked, bandwidth) {
  if (bandwidth == 0) {
    return(values[, picked, drop = FALSE])
  }
  mean <- drop(values %*% weights)
  other <- sample.int(length(weights), length(picked), replace = TRUE, prob = weights)
  size <- bandwidth * runif(length(picked), -sqrt(3), sqrt(3))
  mean +
    sqrt(1 - bandwidth^2) * (values[, picked, drop = FALSE] - mean) +
    rep(size, each = nrow(values)) * (values[, other, drop = FALSE] - mean)
}

# The original coefficients for each column of `globals`, in rows. An ordinal fit's first is the
# common shift of its thresholds.
coefficient_draws <- function(fit, globals) {
  basis <- fit$basis
  own <- globals[nrow(globals) - ncol(basis$basis) + seq_len(ncol(basis$basis)), , drop = FALSE]
  draws <- t(basis$to_original %*% own * fit$response$scale + basis$shift)
  colnames(draws) <- fit$columns[basis$kept]
  draws
}

is_ordinal <- function(fit) fit$family$family == "cumulative"

# Each grouping's covariance matrices, flattened into rows, on the user's columns.
group_covariances <- function(fit, natural) {
  Map(
    function(grouping, flat) tcrossprod(flat, pair_transform(fit, grouping)),
    fit$groupings,
    natural$covariances[seq_along(fit$groupings)]
  )
}

effect_transform <- function(fit, grouping) grouping$to_original * fit$response$scale

pair_transform <- function(fit, grouping) {
  kronecker(effect_transform(fit, grouping), effect_transform(fit, grouping))
}

# A component's `prefix` is its category.
draw_label <- function(columns, prefix = NULL) {
  sprintf("%s%s", prefix %||% "", replace(columns, columns == "(Intercept)", "Intercept"))
}

coefficient_names <- function(fit, prefix = fit$prefix) {
  sprintf(
    "%s_%s",
    ifelse(seq_along(fit$columns) > length(fit$recipe$names), "bs", "b"),
    draw_label(fit$columns, prefix)
  )
}

is_coefficient <- function(names) grepl("^bs?_", names)

scale_draws <- function(grouping, flat, prefix = NULL) {
  width <- length(grouping$columns)
  labels <- draw_label(grouping$columns, prefix)
  sds <- sqrt(flat[, seq(1, width^2, by = width + 1), drop = FALSE])
  term <- rep(seq_along(grouping$widths), grouping$widths)
  pairs <- which(outer(term, term, "==") & upper.tri(diag(width)), arr.ind = TRUE)
  cors <- flat[, pairs[, 1] + width * (pairs[, 2] - 1), drop = FALSE] /
    (sds[, pairs[, 1]] * sds[, pairs[, 2]])
  colnames(sds) <- sprintf("sd_%s__%s", grouping$name, labels)
  colnames(cors) <- sprintf("cor_%s__%s__%s", grouping$name, labels[pairs[, 1]], labels[pairs[, 2]])
  list(sds = sds, cors = cors)
}

#' @export
parameter_draws.elbo_glm <- function(fit, sample) {
  draws <- bind_components(fit, sample, component_draws)
  colnames(draws) <- make.unique(as.character(colnames(draws)))
  draws[,
    order(match(sub("_.*", "", colnames(draws)), c("b", "bs", "sds", "sd", "cor"))),
    drop = FALSE
  ]
}

component_draws <- function(fit, sample) {
  natural <- core_natural_parameters(fit$structure, sample$theta)
  coefficients <- coefficient_draws(fit, sample$globals)
  colnames(coefficients) <- coefficient_names(fit)[fit$basis$kept]
  family <- natural_family(
    fit,
    lapply(seq_len(ncol(natural$family)), function(k) natural$family[, k])
  )
  if (is_ordinal(fit)) {
    thresholds <- natural$family - coefficients[, 1]
    colnames(thresholds) <- sprintf("b_Intercept[%d]", seq_len(ncol(thresholds)))
    coefficients <- cbind(thresholds, coefficients[, -1, drop = FALSE])
    family <- NULL
  }
  scales <- Map(
    scale_draws,
    fit$groupings,
    group_covariances(fit, natural),
    list(fit$prefix)[rep(1, length(fit$groupings))]
  )
  blocks <- smooth_blocks(fit$smooths)$name
  smoothness <- lapply(natural$roots[length(fit$groupings) + seq_along(blocks)], function(root) {
    fit$response$scale * c(root)
  })
  names(smoothness) <- sprintf("sds_%s", draw_label(blocks, fit$prefix))
  do.call(
    cbind,
    c(
      list(coefficients),
      smoothness,
      lapply(scales, `[[`, "sds"),
      lapply(scales, `[[`, "cors"),
      family
    )
  )
}

#' @export
parameter_groups.elbo_glm <- function(fit, names) {
  tables <- c(
    b = "Coefficients",
    bs = "Smooths, unpenalised",
    sds = "Smooths, scales",
    sd = "Group scales",
    cor = "Group correlations",
    r = "Group effects"
  )
  table <- unname(tables[sub("_.*", "", names)])
  table[is.na(table)] <- "Family parameters"
  # An intercept is often far from the slopes, and would squeeze them together.
  list(table = table, panel = replace(table, grepl("^b_Intercept($|\\[)", names), "Intercept"))
}

#' @export
labelled_shapes.elbo_glm <- function(fit) {
  shapes <- lapply(fit$groupings, function(grouping) {
    labels <- list(
      grouping$levels,
      unlist(by_component(fit, NULL, function(component, sample) {
        draw_label(grouping$columns, component$prefix)
      }))
    )
    list(size = lengths(labels), labels = labels)
  })
  setNames(shapes, sprintf("r_%s", grouping_names(fit$groupings)))
}

# Ordered by grouping, then column, then level.
#' @export
local_names.elbo_glm <- function(fit) {
  shapes <- labelled_shapes(fit)
  unlist(Map(element_names, names(shapes), shapes), use.names = FALSE)
}

#' @export
local_draws.elbo_glm <- function(fit, sample, which) {
  sizes <- lapply(labelled_shapes(fit), `[[`, "size")
  first <- cumsum(c(0, vapply(sizes, prod, 0)))
  owner <- findInterval(which - 1, first)
  draws <- matrix(0, ncol(sample$theta), length(which))
  for (f in unique(owner)) {
    grouping <- fit$groupings[[f]]
    within <- which[owner == f] - first[f] - 1
    level <- within %% length(grouping$levels) + 1
    column <- within %/% length(grouping$levels) + 1
    levels <- unique(level)
    standard <- unlist(
      by_component(fit, sample, function(component, sample) {
        standard_effect_draws(component, sample, f, levels)
      }),
      recursive = FALSE
    )
    transform <- kronecker(
      diag(length(standard) / length(grouping$columns)),
      effect_transform(fit, grouping)
    )
    for (a in unique(column)) {
      at <- match(level[column == a], levels)
      parts <- lapply(which(transform[a, ] != 0), function(b) transform[a, b] * standard[[b]][, at])
      draws[, which(owner == f)[column == a]] <- Reduce(`+`, parts)
    }
  }
  draws
}

# The `mean` and flattened `covariance` of each level's standardised effects, in columns.
effect_moments <- function(fit, f) {
  stored <- fit$posterior
  if (!is.null(stored$effects)) {
    return(stored$effects[[f]])
  }
  draws <- standard_effect_draws(fit, stored, f, seq_len(fit$structure$factors[[f]]$levels))
  means <- do.call(rbind, lapply(draws, crossprod, x = stored$weights))
  pairs <- if (f <= length(fit$groupings)) expand.grid(seq_along(draws), seq_along(draws))
  covariances <- Map(
    function(a, b) stored$weights %*% (draws[[a]] * draws[[b]]) - means[a, ] * means[b, ],
    pairs[[1]],
    pairs[[2]]
  )
  list(mean = means, covariance = do.call(rbind, covariances))
}

# For each standardised column of factor `f`, a matrix of draws by `levels`. Calls that share a
# `sample` give draws from one joint distribution.
standard_effect_draws <- function(fit, sample, f, levels) {
  width <- sum(fit$structure$factors[[f]]$terms)
  ids <- sum(effect_counts(fit$structure)[seq_len(f - 1)]) +
    outer((levels - 1) * width, seq_len(width) - 1, "+")
  draws <- if (is.null(fit$posterior$local)) {
    t(sample$globals[c(ids) + 1, , drop = FALSE])
  } else {
    core_effect_draws(
      fit$structure,
      fit$posterior$local,
      sample$theta,
      sample$globals,
      ids,
      sample$seed,
      engine_settings(fit$control)
    )
  }
  if (width == 1) {
    list(draws)
  } else {
    lapply(seq_len(width), function(b) {
      draws[, (b - 1) * length(levels) + seq_along(levels), drop = FALSE]
    })
  }
}
