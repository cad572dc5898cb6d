# Prints the tables of docs/calibration.md.

fits_of <- function(results, method = "default") {
  Filter(
    length,
    lapply(results, function(set) {
      fit <- set$fits[[method]]
      if (!is.null(fit)) c(fit, set[c("exact", "truth")])
    })
  )
}

failed <- function(fits) vapply(fits, function(fit) !is.null(fit$error), NA)

flagged <- function(fits) vapply(fits, function(fit) isTRUE(fit$flagged), NA)

# Data sets by quantities.
ranks_of <- function(fits) do.call(rbind, lapply(fits, `[[`, "ranks"))

# The share of each data set's intervals that hold the truth. Its parameters go together, so the data
# set is the independent unit. A fit that gave an error covers nothing.
shares <- function(fits, keep = function(names) TRUE) {
  vapply(
    fits,
    function(fit) {
      ranks <- fit$ranks[names(fit$ranks) != "log_likelihood"]
      if (is.null(ranks)) 0 else mean(abs(ranks[keep(names(ranks))] - 0.5) < 0.45)
    },
    0
  )
}

standard_error <- function(x) sd(x) / sqrt(length(x))

# Neyman's smooth test: the first four Legendre polynomials see bias, spread, skew and tails.
uniformity <- function(ranks) {
  z <- 2 * ranks - 1
  polynomials <- cbind(z, (3 * z^2 - 1) / 2, (5 * z^3 - 3 * z) / 2, (35 * z^4 - 30 * z^2 + 3) / 8)
  pchisq(length(z) * sum(c(3, 5, 7, 9) * colMeans(polynomials)^2), 4, lower.tail = FALSE)
}

percent <- function(x) {
  if (!length(x) || anyNA(x)) {
    return("")
  }
  error <- if (length(x) > 1) sprintf(" ± %.1f", 100 * standard_error(x))
  paste0(sprintf("%.1f", 100 * mean(x)), error)
}

# Bonferroni's bound shares a 5% chance of a false alarm among all the designs' two tests.
test_level <- function() 0.05 / (2 * length(designs))

design_tests <- function(fits) {
  covered <- shares(fits)
  each <- if (all(failed(fits))) 0 else apply(ranks_of(fits), 2, uniformity)
  c(
    coverage = 2 * pt(-abs(mean(covered) - 0.9) / standard_error(covered), length(covered) - 1),
    ranks = min(1, length(each) * min(each))
  )
}

passes <- function(fits) isTRUE(all(design_tests(fits) > test_level())) && !any(failed(fits))

design_row <- function(name, results) {
  fits <- fits_of(results)
  tests <- design_tests(fits)
  c(
    Design = name,
    Size = designs[[name]]$size,
    Coverage = percent(shares(fits)),
    Globals = percent(shares(fits, Negate(is_effect))),
    Effects = percent(shares(fits, is_effect)),
    `p, coverage` = sprintf("%.2g", tests[["coverage"]]),
    `p, ranks` = sprintf("%.2g", tests[["ranks"]]),
    Flagged = sum(flagged(fits)),
    Verdict = if (passes(fits)) "pass" else "FAIL"
  )
}

# How far a fit's worst mean and worst sd are from the exact ones, as multiples of what is allowed.
misfit <- function(fit) {
  c(
    max(abs(fit$moments[1, ] - fit$exact[1, ]) / fit$exact[2, ]) / 0.25,
    max(abs(fit$moments[2, ] / fit$exact[2, ] - 1)) / 0.2
  )
}

flag_row <- function(method, results) {
  fits <- Filter(function(fit) !is.null(fit$exact), fits_of(results, method))
  errors <- sum(failed(fits))
  fits <- fits[!failed(fits)]
  wrong <- vapply(fits, function(fit) max(misfit(fit)) > 1, NA)
  flag <- flagged(fits)
  c(
    Method = method,
    `Wrong, flagged` = sum(wrong & flag),
    `Wrong, unflagged` = sum(wrong & !flag),
    `Right, flagged` = sum(!wrong & flag),
    `Right, unflagged` = sum(!wrong & !flag),
    Errors = errors,
    `Coverage, flagged` = percent(shares(fits[flag])),
    `Coverage, unflagged` = percent(shares(fits[!flag]))
  )
}

show_table <- function(rows) {
  cells <- c(list(names(rows[[1]]), rep("---", length(rows[[1]]))), rows)
  cat("", sprintf("| %s |", vapply(cells, paste, "", collapse = " | ")), "", sep = "\n")
}

# Each distinct error and warning, with the data sets that gave it.
show_conditions <- function(name, results) {
  for (method in designs[[name]]$methods) {
    said <- lapply(fits_of(results, method), function(fit) {
      # The flags of the cheaper methods are expected, and the table counts them.
      c(sprintf("Error: %s", fit$error), if (method == "default") unique(fit$warnings))
    })
    sets <- split(rep(seq_along(said), lengths(said)), sub("\n.*", "", unlist(said)))
    for (text in names(sets)) {
      cat(sprintf(
        "- %s, %s, %d sets (%s): %s\n",
        name,
        method,
        length(sets[[text]]),
        toString(sets[[text]], 40),
        text
      ))
    }
  }
  redrawn <- sum(vapply(results, `[[`, 0, "redrawn"))
  if (redrawn > 0) {
    cat(sprintf("- %s: %d data sets were drawn again\n", name, redrawn))
  }
}

# Returns whether calibration holds.
report <- function(results) {
  show_table(Map(design_row, names(results), results))
  everything <- unlist(results, recursive = FALSE)
  fits <- fits_of(everything)
  covered <- shares(fits)
  cat(sprintf(
    "Coverage over %d fits: %s. Among %d flagged: %s. Among the rest: %s.\n%d errors, and %d fits that warned.\n",
    length(fits),
    percent(covered),
    sum(flagged(fits)),
    percent(covered[flagged(fits)]),
    percent(covered[!flagged(fits)]),
    sum(failed(fits)),
    sum(vapply(fits, function(fit) length(fit$warnings) > 0, NA))
  ))
  Map(show_conditions, names(results), results)
  if (any(vapply(fits, function(fit) !is.null(fit$exact), NA))) {
    show_table(lapply(c("default", "uncorrected", "meanfield"), flag_row, everything))
  }
  # A part of the study is too noisy for the limit on the whole.
  whole <- length(fits) >= 500 * length(designs)
  all(vapply(lapply(results, fits_of), passes, NA)) && (!whole || abs(mean(covered) - 0.9) <= 0.01)
}
