# Plots that check a fit: its parameters in pairs, and its simulations against the data.

most_pairs <- 7

plot_pairs <- function(draws, chosen) {
  if (ncol(draws) < 2 || (chosen && ncol(draws) > most_pairs)) {
    refuse("A plot of pairs takes from 2 to {most_pairs} variables.", "bad_argument")
  }
  draws <- draws[
    seq_len(min(1000, nrow(draws))),
    seq_len(min(ncol(draws), if (chosen) most_pairs else 5))
  ]
  names <- in_order(gsub("__", "\n", colnames(draws)))
  pairs <- which(lower.tri(diag(ncol(draws))), arr.ind = TRUE)
  table <- data.frame(
    x = c(draws[, pairs[, 2]]),
    y = c(draws[, pairs[, 1]]),
    across = rep(names[pairs[, 2]], each = nrow(draws)),
    down = rep(names[pairs[, 1]], each = nrow(draws))
  )
  ggplot2::ggplot(table, ggplot2::aes(.data$x, .data$y)) +
    ggplot2::geom_point(colour = ink, size = 0.5, alpha = 0.25) +
    ggplot2::facet_grid(
      ggplot2::vars(.data$down),
      ggplot2::vars(.data$across),
      scales = "free",
      switch = "both"
    ) +
    ggplot2::scale_x_continuous(n.breaks = 4) +
    ggplot2::scale_y_continuous(n.breaks = 4) +
    ggplot2::labs(x = NULL, y = NULL) +
    plot_theme() +
    ggplot2::theme(
      strip.placement = "outside",
      strip.text = ggplot2::element_text(face = "plain", hjust = 0.5),
      panel.border = ggplot2::element_blank(),
      panel.grid.major = ggplot2::element_blank()
    )
}

# The observed `y`, `ndraws` simulations of it in `yrep`, its `label`, and any names of its `categories`.
replications <- function(fit, ndraws, ...) UseMethod("replications")

#' @export
replications.elbo_fit <- function(fit, ndraws, ...) {
  refuse("This kind of fit has no responses to check.", "bad_argument")
}

# Beyond `most` rows, an evenly spread set of them stands for the rest.
#' @export
replications.elbo_glm <- function(fit, ndraws, most = Inf, ...) {
  weight <- observed_rows(fit)$weight
  used <- which(weight > 0)
  used <- used[unique(round(seq(1, length(used), length.out = min(most, length(used)))))]
  sample <- resample(fit, ndraws)
  etas <- eta_draws(fit, subset_rows(prediction_rows(fit, NULL, NULL, TRUE), used), sample)
  trials <- if (fit$family$family == "binomial") weight[used]
  counted <- function(x, each) if (is.null(trials)) x else round(x * rep(trials, each = each))
  list(
    y = counted(observed_response(fit)[used], 1),
    yrep = counted(response_draws(fit, etas, family_draws(fit, sample), weight[used]), ndraws),
    label = if (any(trials != 1)) "Successes" else names(fit$frame)[1],
    categories = fit$response$categories,
    rows = used
  )
}

#' @export
replications.elbo_model <- function(fit, ndraws, response = NULL, ...) {
  observations <- observe(fit, NULL, response, 1)$observations
  label <- names(observations)[1]
  y <- unlist(lapply(observations[names(observations) == label], `[[`, "x"), use.names = FALSE)
  list(y = y, yrep = posterior_predict(fit, ndraws = ndraws, response = label), label = label)
}

plot_predictive <- function(fit, variable, level) {
  local_fixed_seed()
  data <- replications(fit, 200, response = variable, most = 5000)
  layers <- if (
    all(data$y == round(data$y)) &&
      all(data$yrep[1, ] == round(data$yrep[1, ])) &&
      diff(range(data$y)) <= 40
  ) {
    frequency_layers(data, level)
  } else {
    density_layers(data)
  }
  ggplot2::ggplot(mapping = ggplot2::aes(.data$x, .data$y)) +
    layers +
    ggplot2::labs(x = data$label) +
    plot_theme()
}

frequency_layers <- function(data, level) {
  values <- min(data$y, quantile(data$yrep, 0.005, type = 1)):max(data$y)
  counts <- apply(data$yrep, 1, function(y) tabulate(match(y, values), length(values)))
  ends <- apply(rbind(counts), 1, quantile, c(0.5, interval_bounds(level)))
  x <- if (is.null(data$categories)) values else in_order(data$categories[values])
  list(
    ggplot2::geom_col(
      data = data.frame(x, y = tabulate(match(data$y, values), length(values))),
      fill = "grey80"
    ),
    ggplot2::geom_pointrange(
      ggplot2::aes(ymin = .data$lower, ymax = .data$upper),
      data.frame(x, y = ends[1, ], lower = ends[2, ], upper = ends[3, ]),
      colour = ink,
      size = 0.3
    ),
    if (is.numeric(x)) {
      ggplot2::scale_x_continuous(breaks = function(limits) unique(round(pretty(limits))))
    },
    ggplot2::labs(
      y = "Count",
      caption = sprintf(
        "Bars are the data. Points are simulations' medians, with %g%% intervals.",
        100 * level
      )
    )
  )
}

density_layers <- function(data) {
  ends <- range(data$y, quantile(data$yrep, c(0.005, 0.995)))
  curve <- function(y, id = 0) {
    data.frame(density(y, bw.nrd0(data$y), from = ends[1], to = ends[2], n = 256)[c("x", "y")], id)
  }
  list(
    ggplot2::geom_line(
      ggplot2::aes(group = .data$id),
      do.call(rbind, lapply(1:50, function(s) curve(data$yrep[s, ], s))),
      colour = ink,
      alpha = 0.2,
      linewidth = 0.3
    ),
    ggplot2::geom_line(data = curve(data$y), linewidth = 0.9),
    ggplot2::labs(
      y = "Density",
      caption = "The dark line is the data. The others are 50 simulations from the posterior."
    )
  )
}

#' Posterior predictive checks with bayesplot
#'
#' @param object A fit made by [vi_glm()] or [vi_blackbox()].
#' @param type,plotfun A string: the name of one of bayesplot's `ppc_*()` functions, without that prefix.
#' @param ndraws A whole number: how many simulations to use. The default, `NULL`, suits the type.
#' @param group,x For a regression, the name of a variable, for the types that take one.
#' @param ... Passed to that function.
#' @return A ggplot object.
#' @examplesIf requireNamespace("bayesplot", quietly = TRUE)
#' bayesplot::pp_check(vi_glm(dist ~ speed, cars))
#' @exportS3Method bayesplot::pp_check
pp_check.elbo_fit <- function(
  object,
  type = "dens_overlay",
  ndraws = NULL,
  group = NULL,
  x = NULL,
  plotfun = type,
  ...
) {
  type <- check_choice(sub("^ppc_", "", plotfun), sub("^ppc_", "", bayesplot::available_ppc()))
  ndraws <- ndraws %||%
    if (grepl("overlay", type)) {
      50
    } else if (grepl("^(hist|dens|freqpoly|boxplot|error_(hist|binned)|.*scatter$)", type)) {
      8
    } else {
      1000
    }
  data <- replications(object, check_count(ndraws))
  column <- function(value) {
    if (rlang::is_string(value)) fitted_data(object)[[value]][data$rows] else value
  }
  do.call(
    getExportedValue("bayesplot", paste0("ppc_", type)),
    c(data[c("y", "yrep")], Filter(length, list(group = column(group), x = column(x))), list(...))
  )
}
