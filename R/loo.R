#' Cross-validation
#'
#' Methods for the generics of the loo package, which estimate how well a fit predicts each observation
#' from the others. Compare the results with [loo::loo_compare()]. They work on a few rows at a time, so
#' any size of data fits in memory.
#'
#' `loo()` uses Pareto-smoothed importance sampling. Where that fails for some rows, it says so, and
#' `kfold()` gives a sound answer by refitting.
#'
#' @param x A fit made by [vi_glm()], or except for `kfold()` by [vi_blackbox()].
#' @param ndraws A whole number: how many draws to use. The default, `NULL`, is 4,000, or 1,000 for over
#'   10,000 rows, or 400 for over 200,000.
#' @param K A whole number: how many folds.
#' @param folds An integer vector that gives each fitted row's fold, or `NULL` for random folds. Keep whole
#'   groups together, with [loo::kfold_split_grouped()], to judge predictions for new groups.
#' @param ... For [vi_blackbox()], passed to [log_lik()].
#' @return An object of class `loo`.
#' @examplesIf requireNamespace("loo", quietly = TRUE)
#' fit <- vi_glm(breaks ~ wool + tension, warpbreaks, negbinomial())
#' loo::loo_compare(loo::loo(fit), loo::loo(update(fit, . ~ 1)))
#' loo::kfold(fit, K = 3)
#' @exportS3Method loo::loo
loo.elbo_fit <- function(x, ndraws = NULL, ...) {
  ndraws <- draws_for_rows(x, ndraws)
  rows <- summarise_log_lik(
    x,
    ndraws,
    function(values) core_leave_out(values, engine_settings(x$control)),
    ...
  )
  k <- replace(rows[, 4], is.nan(rows[, 4]), 0)
  pointwise <- cbind(
    elpd_loo = rows[, 1],
    mcse_elpd_loo = rows[, 3],
    p_loo = rows[, 2] - rows[, 1],
    looic = -2 * rows[, 1],
    influence_pareto_k = k
  )
  result <- new_loo(
    x,
    pointwise,
    c(1, 3, 4),
    c("psis_loo", "importance_sampling_loo"),
    rows,
    ndraws,
    substitute(x)
  )
  result$diagnostics <- list(pareto_k = k, n_eff = rows[, 5], r_eff = rep(1, nrow(rows)))
  limit <- signif(min(1 - 1 / log10(ndraws), 0.7), 2)
  if (any(k > limit)) {
    caution(
      c(
        "Importance sampling fails for {sum(k > limit)} of {length(k)} observations, whose Pareto k is above {limit}.",
        i = if (inherits(x, "elbo_glm")) "Use {.fn loo::kfold} instead."
      ),
      "pareto_k"
    )
  }
  result
}

#' @rdname loo.elbo_fit
#' @exportS3Method loo::waic
waic.elbo_fit <- function(x, ndraws = NULL, ...) {
  ndraws <- draws_for_rows(x, ndraws)
  rows <- summarise_log_lik(
    x,
    ndraws,
    function(values) {
      cbind(
        log_mean_likelihoods(values),
        colSums((values - rep(colMeans(values), each = ndraws))^2) / (ndraws - 1)
      )
    },
    ...
  )
  elpd <- rows[, 1] - rows[, 2]
  new_loo(
    x,
    cbind(elpd_waic = elpd, p_waic = rows[, 2], waic = -2 * elpd),
    1:3,
    "waic",
    rows,
    ndraws,
    substitute(x)
  )
}

#' @rdname loo.elbo_fit
#' @exportS3Method loo::kfold
kfold.elbo_glm <- function(x, K = 10, folds = NULL, ndraws = NULL, ...) {
  check_no_dots(...)
  ndraws <- draws_for_rows(x, ndraws)
  observed <- observed_rows(x)
  size <- length(observed$y)
  folds <- folds %||% sample(rep_len(seq_len(check_count(K)), size))
  ok <- length(folds) == size && !anyNA(folds) && length(unique(folds)) > 1
  check_argument(ok, folds, sprintf("two or more folds, given for each of %d rows", size), "folds")
  predictive <- function(fit, wanted) {
    summarise_log_lik(
      fit,
      ndraws,
      function(values) cbind(log_mean_likelihoods(values)),
      wanted,
      observed
    )
  }
  used <- which(observed$weight > 0)
  elpd <- numeric(size)
  for (held in split(used, folds[used], drop = TRUE)) {
    frame <- own_frame(x)
    frame[["(weights)"]] <- replace(frame[["(weights)"]] %||% rep(1, size), held, 0)
    refit <- suppressMessages(fit_frame(x[given_parts], frame))
    if (!identical(refit$response$categories, x$response$categories)) {
      refuse(
        c(
          "A fold holds every row of some category.",
          i = "Use {.fn loo::kfold_split_stratified} for {.arg folds}."
        ),
        "bad_argument"
      )
    }
    elpd[held] <- predictive(refit, held)
  }
  fitted <- predictive(x, used)
  pointwise <- cbind(
    elpd_kfold = elpd[used],
    p_kfold = c(fitted) - elpd[used],
    kfoldic = -2 * elpd[used]
  )
  structure(
    new_loo(x, pointwise, 1:3, "kfold", fitted, ndraws, substitute(x)),
    K = length(unique(folds))
  )
}

#' @exportS3Method loo::kfold
kfold.elbo_fit <- function(x, ...) {
  refuse("Only a fit made by {.fn vi_glm} can be refitted by folds.", "bad_argument")
}

# A matrix with a row for each observation, from `summarise` applied to columns of the log likelihood.
summarise_log_lik <- function(fit, ndraws, summarise, ...) UseMethod("summarise_log_lik")

#' @export
summarise_log_lik.elbo_fit <- function(fit, ndraws, summarise, ...) {
  summarise(log_lik(fit, ndraws = ndraws, ...))
}

draws_for_rows <- function(fit, ndraws) {
  check_count(ndraws %||% c(4000, 1000, 400)[1 + sum(fit$nobs > c(1e4, 2e5))], "ndraws")
}

log_mean_likelihoods <- function(values) {
  drop(core_reduce_rows(t(values), ncol(values), TRUE)) - log(nrow(values))
}

new_loo <- function(fit, pointwise, summed, class, rows, ndraws, name) {
  if (!fit$diagnostics$reliable) {
    caution("The fit is not reliable, so neither is this estimate.", "unreliable")
  }
  summed <- pointwise[, summed, drop = FALSE]
  estimates <- cbind(Estimate = colSums(summed), SE = sqrt(nrow(summed) * apply(summed, 2, var)))
  structure(
    list(estimates = estimates, pointwise = pointwise),
    dims = c(ndraws, nrow(pointwise)),
    class = c(class, "loo"),
    yhash = attr(rows, "yhash"),
    model_name = if (is.language(name)) deparse1(name) else "model"
  )
}
