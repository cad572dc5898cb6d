# Draws from the model language's distributions.

# The probability up to x, of that which truncation keeps. It is not renormalised.
distribution_cdf <- function(distribution, x) {
  ends <- support_of(distribution)
  distribution$upper <- pmin(pmax(x, ends[[1]] + 1e-300), ends[[2]])
  exp(core_log_probability(
    distribution$name,
    distribution$values,
    distribution$lower,
    distribution$upper
  ))
}

distribution_quantile <- function(distribution, p) {
  if (is.null(distribution$lower %||% distribution$upper)) {
    return(distribution$quantile(p, distribution$values))
  }
  lower <- distribution$lower
  cut_off <- distribution
  cut_off[c("lower", "upper")] <- list(NULL, lower - isTRUE(distribution$discrete))
  below <- if (is.null(lower)) 0 else exp(log_kept_mass(cut_off)) * is.finite(lower)
  kept <- exp(log_kept_mass(distribution))
  x <- distribution$quantile(pmin(below + p * kept, 1 - 1e-16), distribution$values)
  # Rounding swamps a share of so little mass.
  far <- which(rep_len(kept < 1e-10, length(x)))
  if (length(far)) {
    x[far] <- tail_quantile(element_of(distribution, far), rep_len(p, length(x))[far])
  }
  x
}

# By bisection on log probabilities, in a coordinate that reaches any distance from a finite end.
tail_quantile <- function(distribution, p) {
  ends <- lapply(support_of(distribution), rep_len, length(p))
  wanted <- log(p) + log_kept_mass(distribution)
  whole <- if (isTRUE(distribution$discrete)) floor else identity
  direction <- ifelse(is.finite(ends[[1]]), 1, -1)
  at <- function(t) whole(constrain_each(direction * t, ends[[1]], ends[[2]])$value)
  high <- rep(300, length(p))
  for (step in 600 / 2^(1:50)) {
    distribution$upper <- at(high - step)
    enough <- which(log_kept_mass(distribution) >= wanted)
    high[enough] <- high[enough] - step
  }
  at(high)
}

# A matrix of draws by `rows` values. `draws_of` gives a matrix of draws for any of the arguments.
simulate_distribution <- function(distribution, rows, ndraws, draws_of) {
  values <- distribution$values
  each <- function(x) if (!is.null(x)) rep_len(draws_of(x), ndraws * rows)
  if (!is.null(distribution$simulate)) {
    draws <- lapply(values, draws_of)
    one <- function(s) {
      c(distribution$simulate(
        rows,
        Map(function(x, like) reshaped(x[s, ], dim(like)), draws, values)
      ))
    }
    return(matrix(unlist(lapply(seq_len(ndraws), one)), ndraws, byrow = TRUE))
  }
  p <- runif(ndraws * rows)
  column <- function(x, k) each(if (row_count(x) == 1) x[k] else x[, k])
  category <- function(shares) {
    sums <- Reduce(
      `+`,
      lapply(seq_len(row_width(shares) - 1), column, x = shares),
      accumulate = TRUE
    )
    Reduce(function(passed, sum) passed + (p > sum), sums, rep(1, length(p)))
  }
  simulated <- switch(
    distribution$name,
    flat = refuse("{.fn flat} is improper, so it can't be simulated.", "bad_argument"),
    categorical = category(values$theta),
    ordered_logistic = {
      latent <- each(values$eta) + qlogis(p)
      Reduce(function(passed, k) passed + (latent > each(values$c[k])), seq_along(values$c), 1)
    },
    mixture = {
      parts <- vapply(distribution$parts, simulate_distribution, p, rows, ndraws, draws_of)
      matrix(parts, length(p))[cbind(seq_along(p), category(values$weights))]
    },
    {
      distribution$values <- lapply(values, each)
      distribution[c("lower", "upper")] <- lapply(distribution[c("lower", "upper")], each)
      if (is.null(distribution$random) || !is.null(distribution$lower %||% distribution$upper)) {
        distribution_quantile(distribution, p)
      } else {
        distribution$random(length(p), distribution$values)
      }
    }
  )
  matrix(simulated, ndraws)
}
