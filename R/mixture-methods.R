# A component's posterior predictive distribution for standardised numbers is Student's.
predictive_student <- function(fit, component) {
  normal <- component$normal
  freedom <- normal$freedom + 1 - if (fit$covariance == "diagonal") 1 else length(normal$mean)
  list(
    mean = normal$mean,
    freedom = freedom,
    scale = normal$scatter * (1 + 1 / normal$strength) / freedom
  )
}

# The columns of `x` are points, which hold only the numbers that were `seen`.
student_log_density <- function(student, x, seen) {
  root <- chol(student$scale[seen, seen, drop = FALSE])
  distance <- colSums(backsolve(root, x - student$mean[seen], transpose = TRUE)^2)
  freedom <- student$freedom
  power <- (freedom + length(seen)) / 2
  lgamma(power) -
    lgamma(freedom / 2) -
    length(seen) * log(freedom * pi) / 2 -
    sum(log(diag(root))) -
    power * log1p(distance / freedom)
}

# Rows by components: the log of each one's weight times its predictive density.
component_log_densities <- function(fit, table) {
  numbers <- t(standard_numbers(fit, table))
  gaps <- is.na(numbers)
  patterns <- if (any(gaps)) {
    split(seq_len(nrow(table)), do.call(paste0, asplit(gaps + 0L, 1)))
  } else {
    list(seq_len(nrow(table)))
  }
  sizes <- vapply(fit$components, `[[`, 0, "size")
  known <- function(x) replace(x, is.na(x), 0)
  logs <- lapply(fit$components, function(component) {
    total <- log(component$size / sum(sizes)) - drop(log(fit$scales) %*% !gaps)
    student <- predictive_student(fit, component)
    for (rows in Filter(length, patterns)) {
      seen <- which(!gaps[, rows[1]])
      for (block in if (fit$covariance == "diagonal") seen else Filter(length, list(seen))) {
        total[rows] <- total[rows] +
          student_log_density(student, numbers[block, rows, drop = FALSE], block)
      }
    }
    for (j in seq_along(fit$count_means)) {
      total <- total +
        known(dnbinom(
          table[[names(fit$count_means)[j]]],
          component$rates$shape[j],
          1 - 1 / (1 + component$rates$rate[j]),
          log = TRUE
        ))
    }
    for (name in names(component$shares)) {
      total <- total + known(log(proportions(component$shares[[name]]))[table[[name]]])
    }
    total
  })
  matrix(unlist(logs), nrow(table), length(sizes), dimnames = list(NULL, seq_along(sizes)))
}

#' Use a mixture
#'
#' Memberships, densities and simulations come from the posterior predictive distribution, which carries the
#' uncertainty of the components. A row's missing cells are integrated out.
#'
#' @param object,x A fit made by [vi_mixture()].
#' @param newdata A data frame, or `NULL` for the fitted rows.
#' @param type A string. For `predict()`: `"class"` for each row's most probable component, `"prob"` for each
#'   component's probability, or `"density"`. For `plot()`: `"clusters"`, or a type of [plot.elbo_fit()].
#' @param log `TRUE` or `FALSE`: whether to give the log of the density.
#' @param nsim A whole number: how many rows to simulate.
#' @param seed A whole number for [set.seed()], or `NULL`.
#' @param variable A character vector of the one or two columns to plot, or `NULL` for the first numeric ones.
#' @param ... Not used, or for `plot()` passed on.
#' @return `predict()` returns a vector, or for `"prob"` a matrix of rows by components. `simulate()` returns a
#'   data frame of the columns and each row's `.component`. `coef()` returns the posterior means as a list of
#'   arrays, with each component's `covariance`. `plot()` returns a ggplot object.
#' @examples
#' fit <- vi_mixture(~., iris[1:4], k = 3)
#' table(predict(fit), iris$Species)
#' simulate(fit, 3, seed = 1)
#' @export
predict.elbo_mixture <- function(
  object,
  newdata = NULL,
  type = c("class", "prob", "density"),
  log = FALSE,
  ...
) {
  check_no_dots(...)
  logs <- component_log_densities(object, table_for(object, newdata))
  type <- check_choice(type, c("class", "prob", "density"))
  if (type == "class") {
    return(max.col(logs, "first"))
  }
  total <- core_reduce_rows(logs, nrow(logs), TRUE)
  if (type == "prob") {
    exp(logs - total)
  } else if (check_flag(log)) {
    total
  } else {
    exp(total)
  }
}

#' @rdname predict.elbo_mixture
#' @export
simulate.elbo_mixture <- function(object, nsim = 1, seed = NULL, ...) {
  check_no_dots(...)
  if (!is.null(seed)) {
    withr::local_seed(seed)
  }
  labels <- sample.int(
    length(object$components),
    check_count(nsim),
    TRUE,
    vapply(object$components, `[[`, 0, "size")
  )
  table <- list2DF(lapply(object$recipe$kinds, function(kind) numeric(nsim)))
  size <- length(object$scales)
  for (k in unique(labels)) {
    rows <- which(labels == k)
    component <- object$components[[k]]
    if (size > 0) {
      student <- predictive_student(object, component)
      spreads <- sqrt(
        student$freedom /
          rchisq(length(rows) * if (object$covariance == "diagonal") size else 1, student$freedom)
      )
      standard <- t(
        matrix(rnorm(length(rows) * size), ncol = size) %*% chol(student$scale) * spreads
      ) +
        student$mean
      table[rows, names(object$scales)] <- t(standard * object$scales + object$centres)
    }
    for (j in seq_along(object$count_means)) {
      table[rows, names(object$count_means)[j]] <- rnbinom(
        length(rows),
        component$rates$shape[j],
        1 - 1 / (1 + component$rates$rate[j])
      )
    }
    for (name in names(component$shares)) {
      table[rows, name] <- sample.int(
        length(component$shares[[name]]),
        length(rows),
        TRUE,
        component$shares[[name]]
      )
    }
  }
  levels <- object$recipe$levels
  table[names(levels)] <- Map(
    function(x, levels) factor(levels[x], levels),
    table[names(levels)],
    levels
  )
  table$.component <- labels
  table
}

#' @rdname predict.elbo_mixture
#' @export
coef.elbo_mixture <- function(object, ...) {
  covariances <- lapply(object$components, function(component) {
    student <- predictive_student(object, component)
    component$normal$scatter / (student$freedom - 2) * outer(object$scales, object$scales)
  })
  c(
    as_arrays(object, colMeans(object$posterior$draws)),
    if (length(object$scales)) list(covariance = covariances)
  )
}

#' @rdname predict.elbo_mixture
#' @export
plot.elbo_mixture <- function(x, type = "clusters", variable = NULL, ...) {
  if (!identical(type, "clusters")) {
    return(NextMethod())
  }
  check_no_dots(...)
  numbers <- names(x$scales)
  variable <- variable %||%
    (if (length(numbers)) numbers else names(x$table))[seq_len(min(2, max(1, length(numbers))))]
  check_argument(
    length(variable) %in% 1:2 && all(variable %in% names(x$table)),
    variable,
    "one or two of the fit's columns",
    "variable"
  )
  rows <- x$table[unique(round(seq(1, nrow(x$table), length.out = 5000))), , drop = FALSE]
  shown <- lapply(variable, function(name) {
    if (is.null(x$recipe$levels[[name]])) rows[[name]] else x$recipe$levels[[name]][rows[[name]]]
  })
  table <- data.frame(
    x = shown[[1]],
    y = shown[[length(shown)]],
    component = factor(max.col(component_log_densities(x, rows), "first"), seq_along(x$components))
  )
  numeric <- all(variable %in% numbers)
  layers <- if (length(variable) == 2) {
    list(
      ggplot2::geom_point(
        ggplot2::aes(y = .data$y, colour = .data$component),
        size = if (nrow(table) > 1000) 0.5 else 1.3,
        alpha = 0.6,
        position = if (numeric) "identity" else "jitter"
      ),
      if (numeric) {
        ggplot2::geom_path(
          ggplot2::aes(y = .data$y, colour = .data$component),
          component_outlines(x, variable),
          linewidth = 0.7
        )
      },
      ggplot2::labs(
        y = variable[2],
        caption = if (numeric) "Each ellipse holds 90% of its component."
      )
    )
  } else if (numeric) {
    list(
      ggplot2::geom_histogram(
        ggplot2::aes(y = ggplot2::after_stat(density)),
        bins = 40,
        fill = "grey80"
      ),
      ggplot2::geom_line(
        ggplot2::aes(y = .data$y, colour = .data$component),
        component_outlines(x, variable),
        linewidth = 0.8
      ),
      ggplot2::labs(y = "Density")
    )
  } else {
    list(ggplot2::geom_bar(ggplot2::aes(fill = .data$component)), ggplot2::labs(y = "Rows"))
  }
  plot <- ggplot2::ggplot(na.omit(table), ggplot2::aes(.data$x)) +
    layers +
    series_colours(length(x$components), "Component")
  flagged(x, plot + ggplot2::labs(x = variable[1]) + plot_theme())
}

# Each component's weighted density along one number, or its ellipse in two.
component_outlines <- function(fit, variable) {
  means <- coef(fit)
  ids <- seq_along(fit$components)
  do.call(
    rbind,
    lapply(ids, function(k) {
      centre <- means$mean[k, variable]
      root <- chol(means$covariance[[k]][variable, variable])
      if (length(variable) == 1) {
        x <- seq(
          min(fit$table[[variable]], na.rm = TRUE),
          max(fit$table[[variable]], na.rm = TRUE),
          length.out = 300
        )
        return(data.frame(
          x,
          y = means$weight[[k]] * dnorm(x, centre, c(root)),
          component = factor(k, ids)
        ))
      }
      angles <- seq(0, 2 * pi, length.out = 100)
      points <- sqrt(qchisq(0.9, 2)) * cbind(cos(angles), sin(angles)) %*% root
      data.frame(
        x = centre[[1]] + points[, 1],
        y = centre[[2]] + points[, 2],
        component = factor(k, ids)
      )
    })
  )
}
