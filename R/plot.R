#' Plot a fit
#'
#' @param x A fit of class `elbo_fit`.
#' @param type A string that names the plot:
#'
#'   | Type | Shows | `variable` |
#'   | --- | --- | --- |
#'   | `"intervals"` | medians, with 50% and `level` intervals | [variables][as_draws.elbo_fit()] |
#'   | `"densities"` | posterior densities | variables |
#'   | `"pairs"` | draws of variables against each other; by default the first five | variables |
#'   | `"groups"` | up to 200 levels' effects in order, with normal intervals | grouping factors |
#'   | `"effects"` | the mean response against a predictor, with all else typical | one or two predictors |
#'   | `"smooths"` | curves with bands, or surfaces | smooths, such as `"s(x)"` |
#'   | `"predictive"` | the data against simulations from the posterior | a response of [vi_blackbox()] |
#'   | `"trace"` | the bound at each iteration | |
#' @param variable A character vector of what to show, as in the table, or `NULL` for the default.
#' @param level A number between 0 and 1: the probability in each central interval.
#' @param ... Not used.
#' @return A ggplot object.
#' @examples
#' fit <- vi_glm(weight ~ Time + Diet + (Time | Chick), ChickWeight)
#' plot(fit)
#' plot(fit, "densities", variable = c("b_Time", "sd_Chick__Time"))
#' plot(fit, "groups")
#' plot(fit, "effects", c("Time", "Diet"))
#' plot(fit, "predictive")
#' @export
plot.elbo_fit <- function(
  x,
  type = c(
    "intervals",
    "densities",
    "pairs",
    "groups",
    "effects",
    "smooths",
    "predictive",
    "trace"
  ),
  variable = NULL,
  level = 0.95,
  ...
) {
  check_no_dots(...)
  check_probability(level)
  type <- check_choice(type, eval(formals()$type))
  if (type %in% c("groups", "effects", "smooths") && !inherits(x, "elbo_glm")) {
    refuse("Only a fit made by {.fn vi_glm} has a plot of {type}.", "bad_argument")
  }
  plot <- switch(
    type,
    intervals = {
      draws <- plot_draws(x, variable)
      plot_intervals(draws, parameter_groups(x, colnames(draws))$panel, level)
    },
    densities = plot_densities(plot_draws(x, variable)),
    pairs = plot_pairs(plot_draws(x, variable), !is.null(variable)),
    groups = plot_groups(ranef(x), variable, level),
    effects = plot_effects(x, variable, level),
    smooths = plot_smooths(x, variable, level),
    predictive = plot_predictive(x, variable, level),
    trace = plot_trace(x)
  )
  flagged(x, plot)
}

flagged <- function(fit, plot) {
  if (fit$diagnostics$reliable) {
    plot
  } else {
    plot + ggplot2::labs(subtitle = "This fit is not reliable: see vi_diagnostics().")
  }
}

ink <- "#1f5a85"

plot_theme <- function() {
  ggplot2::theme_bw() +
    ggplot2::theme(
      panel.grid.minor = ggplot2::element_blank(),
      strip.background = ggplot2::element_blank(),
      strip.text = ggplot2::element_text(face = "bold", hjust = 0)
    )
}

zero_line <- function(data = NULL) {
  ggplot2::geom_vline(ggplot2::aes(xintercept = 0), data, colour = "grey60", linetype = "dashed")
}

plot_draws <- function(fit, variable) {
  local_fixed_seed()
  if (!is.null(variable)) {
    return(draws_matrix(fit, 4000, variable))
  }
  draws <- parameter_draws(
    fit,
    resample(fit, if (length(fit$posterior$weights) > 1024) 4000 else 1024)
  )
  draws[, is_shown(colnames(draws)), drop = FALSE]
}

plot_intervals <- function(draws, panels, level) {
  names <- colnames(draws)
  bounds <- interval_bounds(level)
  quantiles <- t(apply(draws, 2, quantile, c(bounds[1], 0.25, 0.5, 0.75, bounds[2]), names = FALSE))
  colnames(quantiles) <- c("lower", "low", "median", "high", "upper")
  table <- data.frame(name = factor(names, rev(names)), panel = in_order(panels), quantiles)
  signed <- table$panel %in% c("Coefficients", panels[table$lower < 0 & table$upper > 0])
  ggplot2::ggplot(table, ggplot2::aes(.data$median, .data$name)) +
    (if (any(signed)) zero_line(table[signed, ])) +
    ggplot2::geom_linerange(ggplot2::aes(xmin = .data$lower, xmax = .data$upper), colour = ink) +
    ggplot2::geom_linerange(
      ggplot2::aes(xmin = .data$low, xmax = .data$high),
      colour = ink,
      linewidth = 1.6
    ) +
    ggplot2::geom_point(shape = 21, size = 2.4, colour = ink, fill = "white") +
    sized_panels(tabulate(table$panel)) +
    ggplot2::labs(
      x = sprintf("Posterior median, with 50%% and %g%% intervals", 100 * level),
      y = NULL
    ) +
    plot_theme() +
    if (all(startsWith(names, panels))) ggplot2::theme(strip.text = ggplot2::element_blank())
}

# Panels with their own x axes, and heights that follow their numbers of rows. ggplot2 offers either.
sized_panels <- function(sizes) {
  columns <- min(3, length(sizes), ceiling((sum(sizes) + 3 * length(sizes)) / 28))
  heights <- tapply(sizes, (seq_along(sizes) - 1) %/% columns, max) + 0.5
  facet <- ggplot2::facet_wrap(ggplot2::vars(.data$panel), ncol = columns, scales = "free")
  ggplot2::ggproto(NULL, facet, draw_panels = function(self, ...) {
    table <- ggplot2::ggproto_parent(facet, self)$draw_panels(...)
    rows <- sort(unique(table$layout$t[startsWith(table$layout$name, "panel")]))
    table$heights[rows] <- ggplot2::unit(c(heights), "null")
    table
  })
}

most_densities <- 36

plot_densities <- function(draws) {
  if (ncol(draws) > most_densities) {
    refuse(
      "There are {ncol(draws)} densities to show. Choose at most {most_densities} with {.arg variable}.",
      "too_large"
    )
  }
  curves <- do.call(
    rbind,
    lapply(colnames(draws), function(name) {
      # A few draws far out in a heavy tail would flatten the rest.
      ends <- quantile(draws[, name], c(0.002, 0.998), names = FALSE)
      ends[2] <- min(ends[2], median(draws[, name]) + 12 * mad(draws[, name]))
      curve <- density(draws[, name], from = ends[1], to = ends[2], n = 256)
      data.frame(name = factor(name, colnames(draws)), value = curve$x, density = curve$y)
    })
  )
  ggplot2::ggplot(curves, ggplot2::aes(.data$value, .data$density)) +
    ggplot2::geom_ribbon(ggplot2::aes(ymin = 0, ymax = .data$density), fill = ink, alpha = 0.25) +
    ggplot2::geom_line(colour = ink) +
    ggplot2::facet_wrap(ggplot2::vars(.data$name), scales = "free") +
    ggplot2::scale_y_continuous(breaks = NULL) +
    ggplot2::labs(x = NULL, y = "Posterior density") +
    plot_theme()
}

plot_trace <- function(fit) {
  trace <- fit$diagnostics$trace
  ggplot2::ggplot(
    data.frame(iteration = seq_along(trace), bound = trace),
    ggplot2::aes(.data$iteration, .data$bound)
  ) +
    ggplot2::geom_hline(yintercept = log_evidence(fit), colour = "grey40", linetype = "dashed") +
    (if (length(trace) > 1) ggplot2::geom_line(colour = ink)) +
    ggplot2::geom_point(colour = ink, size = 1.2) +
    ggplot2::scale_x_continuous(breaks = function(limits) unique(round(pretty(limits)))) +
    ggplot2::labs(
      x = "Iteration",
      y = "Evidence lower bound",
      caption = "The dashed line is the log evidence."
    ) +
    plot_theme()
}
