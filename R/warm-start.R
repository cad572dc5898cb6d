# With fewer rows than this, a fit is so quick that `update()` gains nothing from the old one.
fewest_warm_rows <- 10000

#' @rdname formula.elbo_glm
#' @export
update.elbo_glm <- function(object, formula., ..., evaluate = TRUE) {
  request <- match.call()
  request[[1]] <- quote(stats::update.default)
  request[c("object", "evaluate")] <- list(object, FALSE)
  call <- eval(request, parent.frame())
  if (!check_flag(evaluate)) {
    return(call)
  }
  if (is.null(call$start) && object$nobs >= fewest_warm_rows) {
    call$start <- quote(.previous_fit)
  }
  eval(call, list(.previous_fit = object), parent.frame())
}

# What `model` can take from a `previous` fit, or NULL if they are different models.
warm_start <- function(previous, model) {
  shape <- function(fit) {
    list(
      fit$family,
      fit$columns,
      fit$response$categories,
      lapply(fit$groupings, `[`, c("name", "columns", "widths")),
      lapply(c(fit$parsed$fixed[[2]], fit$prior), deparse)
    )
  }
  stored <- previous$posterior
  if (is.null(stored$local) || length(model$smooths) || !identical(shape(previous), shape(model))) {
    return(NULL)
  }
  effects <- lapply(seq_along(model$groupings), function(f) {
    known <- match(model$groupings[[f]]$levels, previous$groupings[[f]]$levels, 0L)
    previous$response$scale * cbind(0, effect_moments(previous, f)$mean)[, known + 1, drop = FALSE]
  })
  # No direction of θ is taken to have an sd above one.
  curvature <- diag(nrow(stored$theta))
  if (length(curvature)) {
    curvature <- curvature +
      solve(cov.wt(t(stored$theta), stored$weights)$cov) * model$nobs / previous$nobs
  }
  list(
    method = list(start = stored$theta %*% stored$weights, curvature = curvature),
    coefficients = padded_coefficients(previous, list(), stored$globals %*% stored$weights),
    effects = effects,
    scale = model$response$scale
  )
}

# The old fit's linear predictor, kept near enough to the usual first guess to be safe on any data.
warm_predictor <- function(warm, design, response) {
  eta <- response$offset + times_blocks(design$columns, warm$coefficients)
  for (f in seq_along(warm$effects)) {
    factor <- design$factors[[f]]
    for (j in seq_along(factor$columns)) {
      eta <- eta + factor$columns[[j]] * warm$effects[[f]][j, factor$level]
    }
  }
  reach <- 5 * warm$scale
  pmin(pmax(eta, response$start - reach), response$start + reach)
}
