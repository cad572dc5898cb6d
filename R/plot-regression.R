# The plots that only a regression has.

# A row of typical values: medians, and the commonest level.
typical_row <- function(data) {
  typical <- function(x) {
    if (is.matrix(x)) {
      t(apply(x, 2, median, na.rm = TRUE))
    } else if (is.factor(x) || is.character(x) || is.logical(x)) {
      x[which.max(tabulate(match(x, x, incomparables = NA), length(x)))]
    } else {
      median(x, na.rm = TRUE)
    }
  }
  structure(lapply(data, typical), class = "data.frame", row.names = 1L)
}

# Text and factors are discrete, and so are numbers with a few values or that the formula makes a factor.
is_discrete_variable <- function(fit, x, name) {
  coded <- unlist(lapply(names(fit$recipe$levels), function(column) {
    all.vars(str2lang(if (column %in% all.vars(fit$formula)) "." else column))
  }))
  is.factor(x) || is.character(x) || is.logical(x) || name %in% coded || length(unique(x)) <= 2
}

# Predictions as one variable moves, perhaps at several values of a second, with the others typical.
effect_grid <- function(fit, data, names, level) {
  values <- Map(
    function(name, place) {
      x <- data[[name]]
      if (is_discrete_variable(fit, x, name)) {
        sort(unique(x))
      } else if (place == 1) {
        seq(min(x, na.rm = TRUE), max(x, na.rm = TRUE), length.out = 50)
      } else {
        unique(signif(quantile(x, c(0.1, 0.5, 0.9), na.rm = TRUE, names = FALSE), 3))
      }
    },
    names,
    seq_along(names)
  )
  grid <- expand.grid(values, stringsAsFactors = FALSE)
  new <- typical_row(data)[rep(1, nrow(grid)), , drop = FALSE]
  new[names] <- grid
  bounds <- suppressWarnings(
    predict(fit, new, "response", re.form = NA, interval = "credible", level = level),
    classes = "elbo_unstable_mean"
  )
  outcomes <- if (length(dim(bounds)) == 3) dimnames(bounds)[[2]]
  table <- data.frame(
    x = grid[[1]],
    `dimnames<-`(matrix(bounds, ncol = 3), list(NULL, c("fit", "lwr", "upr")))
  )
  table$outcome <- in_order(rep(outcomes %||% "", each = nrow(grid)))
  table$second <- if (length(names) > 1) {
    in_order(rep_len(as.character(grid[[2]]), nrow(table)))
  } else {
    factor("")
  }
  table$discrete <- is_discrete_variable(fit, data[[names[1]]], names[1])
  table
}

plot_effects <- function(fit, variable, level) {
  data <- fitted_data(fit)
  terms <- delete.response(terms(fit))
  offsets <- unlist(lapply(term_variables(terms)[attr(terms, "offset")], all.vars))
  predictors <- setdiff(intersect(all.vars(terms), names(Filter(Negate(is.matrix), data))), offsets)
  if (!length(predictors)) {
    refuse("The model has no predictors to plot.", "bad_argument")
  }
  names <- if (is.null(variable)) {
    predictors[1]
  } else if (all(variable %in% predictors)) {
    variable
  } else {
    unlist(strsplit(variable, ":", fixed = TRUE))
  }
  ok <- length(names) %in% 1:2 && all(names %in% predictors)
  check_argument(ok, variable, paste("one or two of", toString(predictors)), "variable")
  table <- effect_grid(fit, data, names, level)
  by_outcome <- length(names) == 1 && nlevels(table$outcome) > 1
  table$colour <- if (by_outcome) table$outcome else table$second
  marks <- if (table$discrete[1]) {
    table$x <- in_order(as.character(table$x))
    ggplot2::geom_pointrange(position = ggplot2::position_dodge(0.4))
  } else {
    list(
      ggplot2::geom_ribbon(ggplot2::aes(fill = .data$colour), colour = NA, alpha = 0.2),
      ggplot2::geom_line(linewidth = 0.8)
    )
  }
  response <- names(fit$frame)[1]
  ggplot2::ggplot(
    table,
    ggplot2::aes(.data$x, .data$fit, ymin = .data$lwr, ymax = .data$upr, colour = .data$colour)
  ) +
    marks +
    series_colours(nlevels(table$colour), if (by_outcome) response else names[2]) +
    (if (nlevels(table$outcome) > 1 && !by_outcome) {
      ggplot2::facet_wrap(ggplot2::vars(.data$outcome))
    }) +
    ggplot2::labs(
      x = names[1],
      y = if (fit$family$family == "binomial" || nlevels(table$outcome) > 1) {
        "Probability"
      } else {
        paste("Mean", response)
      },
      caption = sprintf(
        "Posterior means with %g%% intervals, with all else at typical values.",
        100 * level
      )
    ) +
    plot_theme()
}

# Colours that readers with any colour vision can tell apart.
series_colours <- function(size, title, always = FALSE) {
  colours <- if (size <= 6) {
    c(ink, "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
  } else {
    grDevices::hcl.colors(size)
  }
  ggplot2::scale_colour_manual(
    title,
    values = colours,
    aesthetics = c("colour", "fill"),
    guide = if (size > 1 || always) "legend" else "none"
  )
}

# Draws by points of one smooth's own contribution, over the range of its one or two variables.
smooth_curve <- function(fit, k, sample, level) {
  smooth <- fit$smooths[[k]]
  data <- smooth_data(smooth, fit$frame)
  by <- setdiff(smooth$basis$by, "NA")
  if (length(smooth$basis$by.level)) {
    data <- data[data[[by]] == smooth$basis$by.level, , drop = FALSE]
  }
  ranges <- lapply(data[smooth$basis$term], function(x) {
    seq(min(x), max(x), length.out = if (smooth$basis$dim == 1) 100 else 30)
  })
  grid <- expand.grid(ranges)
  grid[by] <- lapply(data[by], function(x) if (is.factor(x)) x[1] else 1)
  columns <- split_columns(smooth, mgcv::PredictMat(smooth$basis, grid))
  own <- match(unpenalised_names(fit$smooths[k]), fit$columns)
  draws <- tcrossprod(
    padded_coefficients(fit, list(), sample$globals)[, own, drop = FALSE],
    columns[[1]]
  )
  blocks <- which(smooth_blocks(fit$smooths)$owner == k)
  for (j in seq_along(blocks)) {
    effects <- do.call(
      cbind,
      standard_effect_draws(fit, sample, length(fit$groupings) + blocks[j], 1)
    )
    draws <- draws + fit$response$scale * tcrossprod(effects, columns[[j + 1]])
  }
  ends <- core_quantiles(draws, numeric(), interval_bounds(level), engine_settings(fit$control))
  data.frame(
    panel = paste0(smooth$title, if (length(fit$prefix)) paste(" for", sub("_$", "", fit$prefix))),
    x = grid[[1]],
    y = grid[[length(ranges)]],
    fit = colMeans(draws),
    lwr = ends[, 1],
    upr = ends[, 2]
  )
}

plot_smooths <- function(fit, variable, level) {
  titles <- vapply(fit$smooths, `[[`, "", "title")
  dimensions <- vapply(
    fit$smooths,
    function(smooth) {
      if (length(smooth$recipe$levels[smooth$basis$term[1]][[1]])) 3 else smooth$basis$dim
    },
    0
  )
  if (!any(dimensions <= 2)) {
    refuse("The model has no smooth of one or two numbers to plot.", "bad_argument")
  }
  shown <- if (is.null(variable)) which(dimensions == min(dimensions)) else match(variable, titles)
  ok <- !anyNA(shown) && length(unique(dimensions[shown])) == 1 && dimensions[shown[1]] <= 2
  check_argument(
    ok,
    variable,
    paste("curves alone or surfaces alone, among", toString(titles[dimensions <= 2])),
    "variable"
  )
  local_fixed_seed()
  curves <- by_component(fit, resample(fit, 2000), function(component, sample) {
    lapply(shown, smooth_curve, fit = component, sample, level)
  })
  table <- do.call(rbind, unlist(curves, recursive = FALSE))
  table$panel <- in_order(table$panel)
  axes <- lapply(1:2, function(j) {
    toString(unique(vapply(fit$smooths[shown], function(smooth) smooth$basis$term[j], "")))
  })
  layers <- if (dimensions[shown[1]] == 1) {
    list(
      ggplot2::geom_hline(yintercept = 0, colour = "grey60", linetype = "dashed"),
      ggplot2::geom_ribbon(
        ggplot2::aes(ymin = .data$lwr, ymax = .data$upr),
        fill = ink,
        alpha = 0.2
      ),
      ggplot2::geom_line(ggplot2::aes(y = .data$fit), colour = ink, linewidth = 0.8),
      ggplot2::labs(
        x = axes[[1]],
        y = sprintf("Effect on the link scale, with %g%% band", 100 * level)
      )
    )
  } else {
    list(
      ggplot2::geom_tile(ggplot2::aes(y = .data$y, fill = .data$fit)),
      ggplot2::geom_contour(
        ggplot2::aes(y = .data$y, z = .data$fit),
        colour = "grey30",
        linewidth = 0.3
      ),
      ggplot2::scale_fill_gradient2("Effect", low = ink, high = "#d55e00"),
      ggplot2::labs(x = axes[[1]], y = axes[[2]])
    )
  }
  ggplot2::ggplot(table, ggplot2::aes(.data$x)) +
    layers +
    ggplot2::facet_wrap(ggplot2::vars(.data$panel), scales = "free") +
    plot_theme()
}

#' @export
plot.elbo_ranef <- function(x, level = 0.95, ...) plot_groups(x, NULL, check_probability(level))

plot_groups <- function(effects, variable, level) {
  if (!length(effects)) {
    refuse("The model has no group terms to plot.", "bad_argument")
  }
  check_argument(
    all(variable %in% names(effects)),
    variable,
    paste("among", toString(names(effects))),
    "variable"
  )
  if (!is.null(variable)) {
    effects <- structure(effects[variable], class = class(effects))
  }
  table <- as.data.frame(effects)
  panel <- paste0(table$grpvar, ": ", draw_label(table$term))
  table$panel <- factor(panel, unique(panel))
  shown <- unlist(lapply(split(seq_len(nrow(table)), table$panel), function(rows) {
    rows[order(table$condval[rows])][unique(round(seq(1, length(rows), length.out = 200)))]
  }))
  table <- table[shown, ]
  table$place <- factor(seq_len(nrow(table)))
  table$reach <- qnorm(interval_bounds(level)[2]) * table$condsd
  readable <- ave(table$condval, table$panel, FUN = length) <= 50
  ggplot2::ggplot(table, ggplot2::aes(.data$condval, .data$place)) +
    zero_line() +
    ggplot2::geom_linerange(
      ggplot2::aes(xmin = .data$condval - .data$reach, xmax = .data$condval + .data$reach),
      colour = ink,
      alpha = 0.6
    ) +
    ggplot2::geom_point(colour = ink, size = if (all(readable)) 1.5 else 0.7) +
    ggplot2::facet_wrap(ggplot2::vars(.data$panel), scales = "free") +
    ggplot2::scale_y_discrete(
      breaks = as.character(table$place[readable]),
      labels = function(place) table$grp[as.integer(place)]
    ) +
    ggplot2::labs(x = sprintf("Posterior mean, with %g%% interval", 100 * level), y = NULL) +
    plot_theme() +
    ggplot2::theme(
      panel.grid.major.y = ggplot2::element_blank(),
      axis.text.y = ggplot2::element_text(size = 7)
    )
}
