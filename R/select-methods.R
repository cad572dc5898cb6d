#' What a sparse regression found
#'
#' @param fit,object,x A fit made by [vi_select()], or for `print()` its summary.
#' @param newdata A data frame for a fit from a formula, or a matrix like `x`, or `NULL` for the fitted rows.
#' @param covariates A numeric matrix or data frame, for a fit from `x` that has covariates.
#' @param type A string: `"link"` or `"response"` for `predict()`. For `plot()`, `"inclusion"` or a type of
#'   [plot.elbo_fit()].
#' @param ... Not used, or for `plot()` and `summary()` passed on.
#' @return
#' * `inclusion()`: a named vector of each column's posterior probability of having an effect.
#' * `credible_sets()`: a list of character vectors of columns. Each holds one effect with the probability in
#'   its attribute `coverage`. `purity` is the least absolute correlation between its columns, and sets in
#'   which that is under 0.5 are left out.
#' * `coef()`: the posterior means, those of the covariates first.
#' * `predict()`: a vector of predictions at those means.
#' * `plot()`: a ggplot object of the inclusion probabilities and the sets.
#'
#' The draws have `b_<column>` for every column, and under spike and slab `effects`, their number.
#' @examples
#' fit <- vi_select(mpg ~ ., mtcars)
#' inclusion(fit)
#' credible_sets(fit)
#' predict(fit, mtcars[1:3, ])
#' @export
inclusion <- function(fit) check_selection(fit)$inclusion

#' @rdname inclusion
#' @export
credible_sets <- function(fit) {
  lapply(check_selection(fit)$sets, function(set) {
    structure(set$columns, coverage = set$coverage, purity = set$purity)
  })
}

check_selection <- function(fit) {
  check_argument(inherits(fit, "elbo_select"), class(fit), "a fit made by vi_select()", "fit")
  fit
}

#' @rdname inclusion
#' @export
coef.elbo_select <- function(object, ...) object$coefficients

#' @export
nobs.elbo_sampled <- function(object, ...) {
  object$nobs %||% refuse("This kind of fit has no rows to count.", "bad_argument")
}

selection_predictor <- function(fit, rows) {
  size <- length(fit$inclusion)
  kept <- fit$coefficients[seq_len(length(fit$coefficients) - size)]
  slopes <- fit$coefficients[length(kept) + seq_len(size)]
  # Most columns add nothing, and need not be read.
  used <- which(fit$inclusion > 1e-8)
  product <- if (length(used) > size / 2) {
    rows$x %*% slopes
  } else {
    rows$x[, used, drop = FALSE] %*% slopes[used]
  }
  as.vector(product) +
    as.vector(cbind(`(Intercept)` = 1, rows$covariates)[, names(kept), drop = FALSE] %*% kept)
}

#' @rdname inclusion
#' @export
predict.elbo_select <- function(
  object,
  newdata = NULL,
  type = c("link", "response"),
  covariates = NULL,
  ...
) {
  check_no_dots(...)
  eta <- if (is.null(newdata)) {
    napredict(
      object$na.action,
      object$linear %||%
        refuse("A fit from summary statistics has no rows. Give {.arg newdata}.", "bad_argument")
    )
  } else if (!is.null(object$recipes)) {
    check_argument(is.data.frame(newdata), class(newdata), "a data frame", "newdata")
    selection_predictor(
      object,
      recipe_rows(object$recipes, function(recipe) {
        conform(new_frame(recipe$terms, newdata), recipe)
      })
    )
  } else {
    selection_predictor(object, new_matrix_rows(object, newdata, covariates))
  }
  if (check_choice(type, c("link", "response")) == "response") {
    inverse_link(object$family)(eta)
  } else {
    eta
  }
}

new_matrix_rows <- function(fit, x, covariates) {
  rows <- matrix_rows(x, numeric(NROW(x)), covariates)
  names <- names(fit$inclusion)
  if (all(names %in% colnames(rows$x)) && !identical(names, colnames(rows$x))) {
    rows$x <- rows$x[, names, drop = FALSE]
  }
  wanted <- setdiff(
    names(fit$coefficients)[seq_len(length(fit$coefficients) - length(names))],
    "(Intercept)"
  )
  if (ncol(rows$x) != length(names) || !all(wanted %in% colnames(rows$covariates))) {
    refuse(
      "{.arg newdata} must have the fit's {length(names)} columns, and {.arg covariates} any that it had.",
      "bad_data"
    )
  }
  rows
}

#' @export
local_names.elbo_select <- function(fit) paste0("b_", names(fit$inclusion))

#' @export
local_draws.elbo_select <- function(fit, sample, which) {
  entries <- fit$posterior$effects
  entries <- entries[entries[, 2] %in% which, , drop = FALSE]
  draws <- matrix(0, length(fit$posterior$weights), length(which))
  cells <- entries[, 1] + nrow(draws) * (match(entries[, 2], which) - 1)
  draws[sort(unique(cells))] <- rowsum(entries[, 3], cells)
  draws[sample$picked, , drop = FALSE]
}

#' @export
describe.elbo_select <- function(fit) {
  c(
    Family = sprintf("%s (%s link)", fit$family$family, fit$family$link),
    Data = sprintf("%s rows, %s candidate columns", big(fit$nobs), big(length(fit$inclusion))),
    Prior = if (fit$prior == "spike_slab") {
      "spike and slab"
    } else {
      sprintf("a sum of up to %d single effects", fit$method$effects)
    }
  )
}

#' @rdname inclusion
#' @export
summary.elbo_select <- function(object, ...) {
  result <- NextMethod()
  top <- order(-object$inclusion)[seq_len(min(
    length(object$inclusion),
    max(5, min(20, sum(object$inclusion > 0.1)))
  ))]
  slopes <- object$coefficients[length(object$coefficients) - length(object$inclusion) + top]
  sets <- object$sets
  result$findings <- list(
    `Likeliest columns` = data.frame(
      column = names(slopes),
      inclusion = round(object$inclusion[top], 3),
      mean = signif(slopes, 3),
      row.names = NULL
    ),
    `Credible sets` = if (length(sets)) {
      data.frame(
        size = lengths(lapply(sets, `[[`, "columns")),
        coverage = round(vapply(sets, `[[`, 0, "coverage"), 3),
        purity = round(vapply(sets, `[[`, 0, "purity"), 2),
        columns = vapply(sets, function(set) toString(set$columns, 50), "")
      )
    }
  )
  result
}

#' @rdname inclusion
#' @export
plot.elbo_select <- function(x, type = "inclusion", ...) {
  if (!identical(type, "inclusion")) {
    return(NextMethod())
  }
  check_no_dots(...)
  table <- data.frame(
    place = seq_along(x$inclusion),
    name = names(x$inclusion),
    chance = x$inclusion,
    set = NA
  )
  for (k in rev(seq_along(x$sets))) {
    table$set[table$name %in% x$sets[[k]]$columns] <- k
  }
  table$set <- factor(table$set)
  leaders <- table[table$name %in% vapply(x$sets, function(set) set$columns[1], ""), ]
  few <- nrow(table) <= 30
  flagged(
    x,
    ggplot2::ggplot(table, ggplot2::aes(.data$place, .data$chance)) +
      ggplot2::geom_point(
        data = table[is.na(table$set), ],
        colour = "grey60",
        size = if (few) 2 else 0.8
      ) +
      ggplot2::geom_point(
        ggplot2::aes(colour = .data$set),
        table[!is.na(table$set), ],
        size = 2.2
      ) +
      (if (!few) {
        ggplot2::geom_text(
          ggplot2::aes(label = .data$name),
          leaders,
          vjust = -0.9,
          size = 3,
          check_overlap = TRUE
        )
      }) +
      (if (few) {
        ggplot2::scale_x_continuous(
          breaks = table$place,
          labels = table$name,
          guide = ggplot2::guide_axis(angle = 45)
        )
      }) +
      series_colours(nlevels(table$set), "Credible set", always = TRUE) +
      ggplot2::scale_y_continuous(limits = c(0, 1.04), breaks = 0:4 / 4) +
      ggplot2::labs(x = "Column", y = "Inclusion probability") +
      plot_theme()
  )
}
