# A distribution in a statement: its entry in the table, with `values` for its arguments, and bounds.

new_distribution <- function(name, values, lower = NULL, upper = NULL, ordered = FALSE) {
  distribution <- distributions[[name]]
  names(values) <- distribution$names
  for (argument in distribution$names) {
    check_parameter(values[[argument]], argument, name, distribution)
  }
  values[distribution$simplex] <- lapply(values[distribution$simplex], normalised)
  if (!is.null(lower %||% upper) && !can_truncate(name)) {
    mistake("{.fn {name}} can't be truncated.")
  }
  for (bound in Filter(Negate(is_traced), list(lower, upper))) {
    if (!is.null(bound) && !(is.numeric(bound) && length(bound) && !anyNA(bound))) {
      mistake("Its {.arg lower} and {.arg upper} must be numbers, with none missing.")
    }
  }
  c(
    distribution,
    list(name = name, values = values, lower = lower, upper = upper, ordered = holds(ordered))
  )
}

can_truncate <- function(name) {
  name == "flat" || (name != "bernoulli" && !is.null(distributions[[name]]$quantile))
}

check_parameter <- function(value, argument, name, distribution) {
  if (is_traced(value)) {
    return()
  }
  if (is.atomic(value) && anyNA(value)) {
    mistake("It meets a missing value.")
  }
  wanted <- if (!(is.numeric(value) || is.logical(value)) || !all(is.finite(value))) {
    "finite numbers"
  } else if (argument %in% distribution$positive && any(value <= 0)) {
    "positive"
  } else if (argument %in% distribution$unit && any(value < 0 | value > 1)) {
    "between 0 and 1"
  } else if (argument %in% distribution$simplex && !is_simplex(value)) {
    "probabilities that sum to 1"
  }
  if (!is.null(wanted)) {
    mistake("The argument {.arg {argument}} of {.fn {name}} must be {wanted}.")
  }
}

is_simplex <- function(x) all(x >= 0) && all(abs(rowSums(as_rows(x, row_count(x))) - 1) < 1e-6)

# Unknown weights can't be checked to sum to 1, so they are made to.
normalised <- function(x) {
  if (!is_traced(x)) {
    x
  } else if (row_count(x) == 1) {
    x / total(x)
  } else {
    x / row_sums(x)[c(row(x))]
  }
}

new_mixture <- function(weights, ..., ordered = FALSE) {
  parts <- list(...)
  check_parameter(weights, "weights", "mixture", list(simplex = "weights"))
  weights <- normalised(weights)
  if (row_width(weights) != length(parts)) {
    mistake("It has {row_width(weights)} weight{?s} for {length(parts)} component{?s}.")
  }
  if (!all(vapply(parts, function(part) is.null(part$declare) && part$name != "flat", NA))) {
    mistake("A mixture's components must be proper distributions of one variable.")
  }
  discrete <- vapply(parts, function(part) isTRUE(part$discrete), NA)
  if (any(discrete) && !all(discrete)) {
    mistake("A mixture's components must be all discrete or all continuous.")
  }
  ends <- lapply(parts, support_of)
  widest <- function(side, extreme) Reduce(extreme, lapply(ends, `[[`, side))
  list(
    name = "mixture",
    values = list(weights = weights),
    parts = parts,
    discrete = all(discrete),
    ordered = holds(ordered),
    support = function(a) list(widest(1, lesser), widest(2, greater)),
    rows = function(a) max(row_count(weights), vapply(parts, distribution_rows, 0)),
    log_density = function(x, a) {
      terms <- lapply(seq_along(parts), function(k) {
        log(if (row_count(weights) == 1) weights[k] else weights[, k]) +
          log_density(parts[[k]], x, guard = TRUE)
      })
      Reduce(function(a, b) elementwise("log_add_exp", a, b), terms)
    }
  )
}

# How many values, or rows of values, the arguments are for.
distribution_rows <- function(distribution) {
  own <- if (is.null(distribution$rows)) {
    lengths(distribution$values)
  } else {
    distribution$rows(distribution$values)
  }
  max(1, own, length(distribution$lower), length(distribution$upper))
}

is_infinite <- function(x) if (is_traced(x)) FALSE else is.infinite(x)

# An infinite end decides by itself, so that it never enters the graph.
greater <- function(a, b) {
  if (!is_traced(a) && !is_traced(b)) {
    pmax(a, b)
  } else if (all(is_infinite(a))) {
    if (a[1] > 0) a else b
  } else if (all(is_infinite(b))) {
    greater(b, a)
  } else {
    if_negative(a - b, b, a)
  }
}

lesser <- function(a, b) if (is_traced(a) || is_traced(b)) -greater(-a, -b) else pmin(a, b)

support_of <- function(distribution) {
  ends <- distribution$support(distribution$values)
  if (!is.null(distribution$lower)) {
    ends[[1]] <- greater(ends[[1]], distribution$lower)
  }
  if (!is.null(distribution$upper)) {
    ends[[2]] <- lesser(ends[[2]], distribution$upper)
  }
  if (
    !is_traced(ends[[1]]) &&
      !is_traced(ends[[2]]) &&
      !isTRUE(all(ends[[1]] < ends[[2]] + isTRUE(distribution$discrete)))
  ) {
    mistake("Its lower bound is not below its upper bound.")
  }
  ends
}

# With `guard`, x may be outside the support, where the density is zero.
log_density <- function(distribution, x, guard = FALSE) {
  outside <- 0
  ends <- if (guard) support_of(distribution)
  for (side in seq_along(ends)) {
    if (all(is_infinite(ends[[side]]))) {
      next
    }
    excess <- if (side == 1) elementwise("-", x, ends[[1]]) else elementwise("-", ends[[2]], x)
    if (!is_traced(excess) && all(excess >= 0)) {
      next
    }
    outside <- outside + if_negative(excess, -Inf, 0)
    x <- if_negative(excess, ends[[side]], x)
  }
  density <- if (is.null(distribution$log_density)) {
    core_log_density(distribution$name, c(list(x), distribution$values))
  } else {
    distribution$log_density(x, distribution$values)
  }
  if (is.null(distribution$lower %||% distribution$upper) || distribution$name == "flat") {
    return(density + outside)
  }
  elementwise("-", density + outside, log_kept_mass(distribution))
}

# The log of the probability that truncation keeps.
log_kept_mass <- function(distribution) {
  above <- (distribution$lower %||% -Inf) - isTRUE(distribution$discrete)
  by_finite_ends(
    above,
    distribution$upper %||% Inf,
    distribution_rows(distribution),
    function(above, upper, take) {
      if (is.null(above %||% upper)) {
        0
      } else {
        core_log_probability(distribution$name, lapply(distribution$values, take), above, upper)
      }
    }
  )
}

# Joins compute(lower, upper, take) over the sets of elements that have the same ends finite. An
# infinite end is NULL, and `take` picks a set's elements from any array.
by_finite_ends <- function(lower, upper, size, compute) {
  if (!all(c(length(lower), length(upper)) %in% c(1, size))) {
    mistake("Its bounds must have length 1 or {size}.")
  }
  kind <- is_infinite(lower) + 2 * is_infinite(upper)
  one <- function(k, take) compute(if (k %% 2 == 0) take(lower), if (k < 2) take(upper), take)
  if (all(kind == kind[1])) {
    return(one(kind[1], identity))
  }
  sets <- split(seq_len(size), kind)
  parts <- lapply(sets, function(set) {
    numeric(length(set)) + one(kind[set[1]], function(x) if (length(x) == 1) x else x[set])
  })
  joined(parts)[order(unlist(sets))]
}

# Reads data as the numbers that the distribution takes, and checks that it can give them.
observed_values <- function(x, distribution, label) {
  if (is.atomic(x) && anyNA(x)) {
    mistake("It meets a missing value.")
  }
  if (is.character(x) || is.factor(x)) {
    x <- as.factor(x)
    binary <- distribution$name == "bernoulli" && nlevels(x) == 2
    if (!binary && !distribution$name %in% c("categorical", "ordered_logistic")) {
      mistake(
        "{.code {label}} holds {nlevels(x)} categor{?y/ies}, which {.fn {distribution$name}} can't give."
      )
    }
    x <- as.integer(x) - binary
  }
  if (!is.numeric(x) && !is.logical(x)) {
    mistake("{.code {label}} must hold numbers.")
  }
  bad <- !is.finite(x) | (isTRUE(distribution$discrete) & x != round(x))
  ends <- support_of(distribution)
  for (side in 1:2) {
    if (is_traced(ends[[side]])) {
      next
    }
    gap <- c(1, -1)[side] * elementwise("-", x, ends[[side]])
    bad <- bad |
      gap < 0 |
      (isTRUE(distribution$open) & x == distribution$support(distribution$values)[[side]])
  }
  if (any(bad)) {
    mistake(
      "Element {which(bad)[1]} of {.code {label}} is {x[bad][1]}, outside the support of {.fn {distribution$name}}."
    )
  }
  x
}

# One term for each element of `x`, or for each row if the distribution has several variables.
log_density_terms <- function(distribution, x) {
  if (!is.null(distribution$event)) {
    size <- distribution$event(distribution$values)
    if (row_width(x) != size) {
      mistake(
        "Its left side has {shape_text(x)}, but {.fn {distribution$name}} has {size} variables."
      )
    }
    return(distribution$log_density(as_rows(x, row_count(x)), distribution$values))
  }
  if (!is.null(distribution$declare) || distribution$ordered) {
    mistake("Its right side can only declare a parameter.")
  }
  rows <- distribution_rows(distribution)
  if (!rows %in% c(1, length(x))) {
    mistake("Its left side has length {length(x)} but its right side has length {rows}.")
  }
  log_density(distribution, x, guard = TRUE)
}
