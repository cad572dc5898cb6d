#' Use latent factors
#'
#' @param object,x A fit made by [vi_factor()].
#' @param newdata A data frame, or `NULL` for the fitted rows. It may have missing cells.
#' @param type A string. For `predict()`: `"scores"` for the encoder's mean of each row's factors, `"response"` for
#'   each column's mean at those, which fills in missing cells, or `"density"`, from 256 draws of the factors. For
#'   `plot()`: `"loadings"`, `"scores"`, or a type of [plot.elbo_fit()]. The default is the first of those that the
#'   model has.
#' @param log `TRUE` or `FALSE`: whether to give the log of the density.
#' @param ... Not used, or for `plot()` passed on.
#' @return `predict()` returns a matrix with a row for each row, or a vector of densities. `coef()` returns a list of
#'   arrays: `loading` and `intercept`, on the link scale in the columns' own units, and the numeric columns' `sd`.
#'   `plot()` returns a ggplot object.
#' @examples
#' fit <- vi_factor(~., attitude, k = 1)
#' predict(fit, attitude[1:3, ])
#' @export
predict.elbo_factor <- function(
  object,
  newdata = NULL,
  type = c("scores", "response", "density"),
  log = FALSE,
  ...
) {
  check_no_dots(...)
  type <- check_choice(type, c("scores", "response", "density"))
  values <- factor_values(object, table_for(object, newdata))
  k <- nrow(object$rotation)
  outputs <- k + if (type == "response") nrow(values) else 0
  result <- core_score_rows(
    values,
    object$structure,
    object$weights,
    if (type == "density") 32 else 0,
    outputs,
    engine_settings(object$control)
  )
  if (type == "density") {
    logs <- c(result) - colSums(log(object$scales) * !is.na(values))
    return(if (check_flag(log)) logs else exp(logs))
  }
  if (type == "scores") {
    return(`colnames<-`(result %*% object$rotation, paste0("factor", seq_len(k))))
  }
  eta <- t(result[, -seq_len(k), drop = FALSE])
  means <- eta * object$scales + object$centres
  means[object$kinds == "binary", ] <- plogis(eta[object$kinds == "binary", ])
  means[object$kinds == "count", ] <- exp(eta[object$kinds == "count", ])
  `colnames<-`(t(means), names(object$kinds))[, names(object$table), drop = FALSE]
}

#' @rdname predict.elbo_factor
#' @export
coef.elbo_factor <- function(object, ...) as_arrays(object, parameter_table(object)[, "median"])

#' @rdname predict.elbo_factor
#' @export
plot.elbo_factor <- function(
  x,
  type = if (is.null(x$shapes$loading)) "scores" else "loadings",
  ...
) {
  if (!type[1] %in% c("loadings", "scores")) {
    return(NextMethod())
  }
  check_no_dots(...)
  flagged(x, (if (type == "scores") plot_scores(x) else plot_loadings(x)) + plot_theme())
}

plot_scores <- function(fit) {
  fit$table <- fit$table[unique(round(seq(1, nrow(fit$table), length.out = 5000))), , drop = FALSE]
  scores <- as.data.frame(predict(fit))
  plot <- ggplot2::ggplot(scores, ggplot2::aes(.data$factor1)) + ggplot2::labs(x = "Factor 1")
  if (ncol(scores) == 1) {
    return(plot + ggplot2::geom_histogram(bins = 40, fill = ink) + ggplot2::labs(y = "Rows"))
  }
  plot +
    ggplot2::geom_point(ggplot2::aes(y = .data$factor2), colour = ink, size = 0.8, alpha = 0.5) +
    ggplot2::labs(y = "Factor 2")
}

# In standard units, with the columns gathered under their strongest factors.
plot_loadings <- function(fit) {
  shape <- fit$shapes$loading %||%
    refuse("A model with a hidden layer has no loadings.", "bad_argument")
  names <- shape$labels[[1]]
  table <- as.data.frame(
    parameter_table(fit)[seq_len(prod(shape$size)), c(1, 3, 4), drop = FALSE] / fit$scales[names]
  )
  names(table) <- c("median", "lower", "upper")
  strengths <- matrix(abs(table$median), length(names))
  table$column <- factor(
    names,
    rev(names[order(max.col(strengths, "first"), -apply(strengths, 1, max))])
  )
  table$factor <- in_order(rep(paste("Factor", shape$labels[[2]]), each = length(names)))
  ggplot2::ggplot(
    table,
    ggplot2::aes(.data$median, .data$column, xmin = .data$lower, xmax = .data$upper)
  ) +
    zero_line() +
    ggplot2::geom_pointrange(colour = ink, size = if (length(names) > 40) 0.05 else 0.3) +
    ggplot2::facet_wrap(ggplot2::vars(.data$factor), nrow = 1) +
    ggplot2::scale_y_discrete(guide = ggplot2::guide_axis(check.overlap = TRUE)) +
    ggplot2::labs(x = "Loading in standard units, with 95% interval", y = NULL)
}
