# Turns the selection engine's result into a posterior.

# What a fit keeps of the core's result, in the data's own units.
selection_parts <- function(result, prior) {
  names <- make.unique(result$names %||% paste0("x", seq_along(result$scales)))
  units <- result$unit / result$scales
  effects <- lapply(result$effects, function(effect) {
    list(chance = effect$chance, mean = units * effect$mean, sd = units * effect$sd)
  })
  over_effects <- function(f) {
    setNames(Reduce(`+`, lapply(effects, f), numeric(length(names))), names)
  }
  slopes <- over_effects(function(effect) effect$chance * effect$mean)
  kept <- result$covariates
  parts <- list(
    inclusion = -expm1(over_effects(function(effect) log1p(-pmin(effect$chance, 1)))),
    coefficients = c(if (!is.null(kept)) drop_row(t(kept$centre - kept$slopes %*% slopes)), slopes),
    sets = lapply(result$sets, function(set) replace(set, "columns", list(names[set$columns + 1]))),
    nobs = result$size,
    posterior = selection_sample(effects, prior, result),
    diagnostics = new_diagnostics(result$report, result$log_constant, "portable")
  )
  c(parts, list(linear = if (!is.null(kept)) selection_predictor(parts, result$rows)))
}

# Draws of the covariates' coefficients and sigma, with the few nonzero `effects` of each draw.
selection_sample <- function(effects, prior, result, ndraws = 4000) {
  local_fixed_seed()
  entries <- lapply(effects, function(effect) {
    if (prior == "single_effects") {
      possible <- which(effect$chance > 0)
      column <- possible[sample.int(length(possible), ndraws, TRUE, effect$chance[possible])]
      draw <- seq_len(ndraws)
    } else {
      times <- rbinom(length(effect$chance), ndraws, effect$chance)
      column <- rep(seq_along(times), times)
      draw <- unlist(lapply(times[times > 0], sample.int, n = ndraws))
    }
    cbind(as.double(draw), column, rnorm(length(column), effect$mean[column], effect$sd[column]))
  })
  entries <- do.call(rbind, c(list(matrix(0, 0, 3)), entries))
  sigma <- result$unit *
    sqrt(
      result$variance *
        if (result$estimated) result$freedom / rchisq(ndraws, result$freedom) else rep(1, ndraws)
    )
  draws <- matrix(0, ndraws, 0)
  kept <- result$covariates
  if (!is.null(kept)) {
    draws <- sigma *
      tcrossprod(matrix(rnorm(ndraws * nrow(kept$root)), ndraws), kept$root) +
      rep(kept$centre, each = ndraws)
    shifts <- rowsum(entries[, 3] * t(kept$slopes)[entries[, 2], , drop = FALSE], entries[, 1])
    draws[as.integer(rownames(shifts)), ] <- draws[as.integer(rownames(shifts)), ] - shifts
    colnames(draws) <- paste0("b_", draw_label(rownames(kept$root)))
  }
  c(
    evenly_weighted(cbind(
      draws,
      sigma = if (result$estimated || is.null(kept)) sigma,
      effects = if (prior == "spike_slab") tabulate(entries[, 1], ndraws)
    )),
    list(effects = unname(entries))
  )
}
