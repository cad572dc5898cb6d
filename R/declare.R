# Declares parameters. Each is a smooth function of unconstrained inputs of the graph. These functions
# make the inputs, add the prior and the Jacobian to the log density, and return the parameter.

declare_parameter <- function(graph, distribution, shape, adaptive, multiplier = NULL) {
  for (argument in names(which(lengths(distribution$values) == 0))) {
    mistake("The argument {.arg {argument}} of {.fn {distribution$name}} is empty.")
  }
  if (!is.null(distribution$declare)) {
    return(distribution$declare(graph, distribution, shape, adaptive))
  }
  size <- prod(shape)
  rows <- distribution_rows(distribution)
  if (!rows %in% c(1, size)) {
    mistake(
      if (is.null(shape)) {
        c(
          "Its left side is not in {.arg data}, so it is one parameter, but its right side has length {rows}.",
          i = "Check the spelling of the response, or give the parameter a size in brackets."
        )
      } else {
        "Its left side has length {size} but its right side has length {rows}."
      }
    )
  }
  if (isTRUE(distribution$discrete)) {
    return(declare_discrete(graph, distribution, size))
  }
  if (adaptive && is_effect(distribution, size, multiplier)) {
    return(declare_effects(graph, distribution, size, multiplier %||% 1))
  }
  ends <- support_of(distribution)
  free <- core_inputs(graph, size)
  constrain <- if (distribution$ordered) constrain_ordered else constrain_each
  constrained <- constrain(free, ends[[1]], ends[[2]])
  core_add_term(graph, constrained$log_slope)
  core_add_term(graph, log_density(distribution, constrained$value))
  if (distribution$ordered) {
    core_add_term(graph, -log_chance_of_order(distribution, size))
  } else if (!is.null(distribution$quantile) && is_known(distribution)) {
    at <- function(p) rep_len(unconstrained(distribution_quantile(distribution, p), ends), size)
    core_note_prior(graph, at(0.5), (at(0.84) - at(0.16)) / 2)
  }
  constrained$value
}

is_known <- function(distribution) {
  !any(vapply(c(distribution$values, distribution[c("lower", "upper")]), is_traced, NA))
}

# The inverse of constrain_each().
unconstrained <- function(x, ends) {
  above <- log(pmax(x - ends[[1]], 0))
  below <- log(pmax(ends[[2]] - x, 0))
  ifelse(below == Inf, ifelse(above == Inf, x, above), ifelse(above == Inf, below, above - below))
}

constrain_each <- function(free, lower, upper) {
  value <- by_finite_ends(lower, upper, length(free), function(lower, upper, take) {
    if (is.null(upper)) {
      if (is.null(lower)) take(free) else lower + exp(take(free))
    } else {
      if (is.null(lower)) {
        upper - exp(take(free))
      } else {
        lower + (upper - lower) * elementwise("plogis", take(free))
      }
    }
  })
  log_slope <- by_finite_ends(lower, upper, length(free), function(lower, upper, take) {
    if (is.null(lower) || is.null(upper)) {
      if (is.null(lower %||% upper)) 0 else take(free)
    } else {
      log(upper - lower) + take(free) - 2 * softplus(take(free))
    }
  })
  list(value = value, log_slope = log_slope)
}

# With one end, the gaps are exponentials. With two, each element takes a share of what is left.
constrain_ordered <- function(free, lower, upper) {
  if (length(lower) != 1 || length(upper) != 1) {
    mistake("An ordered parameter takes one lower and one upper bound.")
  }
  if (is_infinite(lower) && is_infinite(upper)) {
    list(
      value = cumsum(joined(list(free[1], if (length(free) > 1) exp(free[-1])))),
      log_slope = free[-1]
    )
  } else if (is_infinite(upper)) {
    list(value = lower + cumsum(exp(free)), log_slope = free)
  } else if (is_infinite(lower)) {
    list(value = (upper - cumsum(exp(free)))[rev(seq_along(free))], log_slope = free)
  } else {
    log_left <- -cumsum(softplus(free))
    list(
      value = upper - (upper - lower) * exp(log_left),
      log_slope = log(upper - lower) + log_left - softplus(-free)
    )
  }
}

# The chance that independent draws come out in order. If their distributions differ, it is integrated
# over a grid of their quantiles, which is possible only if those are known.
log_chance_of_order <- function(distribution, size) {
  if (distribution$name == "flat") {
    return(0)
  }
  if (distribution_rows(distribution) == 1) {
    return(-lfactorial(size))
  }
  if (!is.null(distribution$parts) || !is_known(distribution)) {
    mistake(c(
      "Ordered elements with different distributions can be normalised only if their arguments are data.",
      i = "Declare it {.code flat(ordered = TRUE)}, and add the densities with {.fn target}."
    ))
  }
  elements <- lapply(seq_len(size), element_of, distribution = distribution)
  grid <- sort(unlist(lapply(
    elements,
    distribution_quantile,
    pnorm(seq(-5, 5, length.out = 20 + 400 %/% size))
  )))
  chance <- rep(1, length(grid))
  for (element in elements) {
    mass <- diff(c(0, distribution_cdf(element, grid))) / exp(log_kept_mass(element))
    chance <- cumsum(c(0, mass[-1]) * (chance + c(chance[1], chance[-length(chance)])) / 2)
  }
  log(chance[length(chance)])
}

element_of <- function(distribution, k) {
  take <- function(x) if (length(x) > 1) x[k] else x
  distribution$values <- lapply(distribution$values, take)
  distribution[c("lower", "upper")] <- lapply(distribution[c("lower", "upper")], take)
  distribution
}

most_states <- 1000

declare_discrete <- function(graph, distribution, size) {
  ends <- support_of(distribution)
  if (
    is_traced(ends[[1]]) || is_traced(ends[[2]]) || max(ends[[2]]) - min(ends[[1]]) >= most_states
  ) {
    mistake(c(
      "A discrete parameter may have at most {big(most_states)} values, between ends that are data.",
      i = "If this is a response, it is missing from {.arg data}. Otherwise, give it an {.arg upper} bound."
    ))
  }
  if (distribution$ordered) {
    mistake("A discrete parameter can't be ordered.")
  }
  ends <- list(rep_len(ceiling(ends[[1]]), size), rep_len(floor(ends[[2]]), size))
  runs <- rle(ends[[2]] - ends[[1]] + 1)
  value <- ends[[1]] + joined(Map(core_inputs, list(graph), runs$lengths, runs$values))
  core_add_term(graph, log_density(distribution, value))
  value
}

# A hierarchical effect has a location or scale that is itself unknown, or is written non-centred: it
# has mean zero, and an unknown `multiplier` scales it.
is_effect <- function(distribution, size, multiplier) {
  values <- distribution$values
  if (
    !isTRUE(distribution$location_scale) ||
      !is.null(distribution$lower %||% distribution$upper) ||
      distribution$ordered
  ) {
    FALSE
  } else if (is.null(multiplier)) {
    is_traced(values$mu) || is_traced(values$sigma)
  } else {
    is_traced(multiplier) &&
      length(multiplier) %in% c(1, size) &&
      !is_traced(values$mu) &&
      all(values$mu == 0)
  }
}

declare_effects <- function(graph, distribution, size, multiplier) {
  values <- distribution$values
  standard <- core_effects(graph, values$mu, reshaped(values$sigma) * reshaped(multiplier), size)
  distribution$values[c("mu", "sigma")] <- list(0, 1)
  core_add_term(graph, log_density(distribution, standard$for_prior))
  # The standard form holds for either sign, so a negative scale must be ruled out here.
  core_add_term(graph, if_negative(values$sigma, -Inf, 0))
  values$mu + values$sigma * standard$for_effect
}
