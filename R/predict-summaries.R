# What predict() reports for complete rows: a list with a matrix for each outcome (one, or each
# category), whose columns are `fit` and, as far as `request` asks, `lwr`, `upr` and `sd`.

most_rows_by_draws <- 1000

summarise_rows <- function(fit, rows, request) {
  linear <- !request$response || fit$family$link == "identity"
  if (linear && request$interval == "none" && !request$sd) {
    return(list(cbind(fit = predictor_mean(fit, rows))))
  }
  # Moments give no interval for a discrete or skewed response, nor for a category's probability,
  # which does not rise with the linear predictor.
  simulated <- !linear &&
    (request$interval == "prediction" || (request$interval == "credible" && is_ordinal(fit)))
  if (rows$size > 0 && (rows$size <= most_rows_by_draws || simulated)) {
    summaries <- summarise_draws(fit, rows, request)
    if (linear) {
      summaries[[1]][, "fit"] <- predictor_mean(fit, rows)
    }
    return(summaries)
  }
  moments <- predictor_moments(fit, rows)
  summaries <- summarise_moments(fit, rows, request, moments)
  # Where the coefficients are this uncertain their posterior may be half a bell, which only draws show.
  doubtful <- which(moments$global_variance > 0.5 & fit$family$link != "identity")
  if (length(doubtful)) {
    redone <- summarise_draws(fit, c(subset_rows(rows, doubtful), rows["shifted"]), request)
    for (k in seq_along(summaries)) {
      summaries[[k]][doubtful, colnames(redone[[k]])] <- redone[[k]]
    }
    if (linear) summaries[[1]][, "fit"] <- moments$mean
  }
  summaries
}

# A function from linear predictors, with a row for each row of `thresholds`, to a list of outcomes.
outcome_function <- function(fit, request, thresholds) {
  if (!request$response) {
    list
  } else if (is_ordinal(fit)) {
    function(eta) {
      setNames(category_probabilities(eta, thresholds, fit$family), fit$response$categories)
    }
  } else {
    function(eta) list(inverse_link(fit$family)(eta))
  }
}

summarise_draws <- function(fit, rows, request) {
  local_fixed_seed()
  ndraws <- if (rows$size <= 50) {
    20000
  } else if (rows$size <= most_rows_by_draws) {
    4000
  } else {
    1000
  }
  sample <- resample(fit, ndraws)
  natural <- core_natural_parameters(fit$structure, sample$theta)
  engine <- engine_settings(fit$control)
  # Rows of one group go together, so that its effects are drawn for few blocks.
  order <- do.call(
    order,
    c(lapply(rows$factors[fit$structure$chain + 1], `[[`, "level"), list(seq_len(rows$size)))
  )
  blocks <- lapply(split(order, ceiling(seq_along(order) * ndraws / 2e6)), function(which) {
    summarise_block(
      fit,
      c(subset_rows(rows, which), rows["shifted"]),
      request,
      sample,
      natural,
      engine
    )
  })
  lapply(do.call(Map, c(list(rbind), unname(blocks))), function(summary) {
    summary[order(order), , drop = FALSE]
  })
}

summarise_block <- function(fit, rows, request, sample, natural, engine) {
  outcomes <- outcome_function(fit, request, natural$family)
  eta <- predictor_draws(fit, rows, sample)
  plain <- spread <- outcomes(eta)
  if (has_new_levels(rows) && (request$interval != "none" || request$sd)) {
    spread <- outcomes(
      eta + rnorm(length(eta)) * sqrt(new_level_variance(fit, rows, natural$covariances))
    )
  }
  Map(
    function(plain, draws) {
      summary <- cbind(fit = colMeans(plain))
      if (request$response && fit$family$link == "log") {
        warn_if_mean_is_unstable(plain, summary)
      }
      if (request$sd) {
        summary <- cbind(
          summary,
          sd = sqrt(colMeans((draws - rep(colMeans(draws), each = nrow(draws)))^2))
        )
      }
      if (request$interval == "none") {
        return(summary)
      }
      if (request$interval == "prediction") {
        rules <- family_rules(fit$family)
        weight <- rep(replace(rows$weight, !(rows$weight > 0), NA), each = nrow(draws))
        draws[] <- suppressWarnings(rules$simulate(
          draws,
          rules$parameters(natural$family, fit$response),
          weight
        ))
      }
      cbind(
        summary,
        `colnames<-`(core_quantiles(draws, numeric(), request$bounds, engine), c("lwr", "upr"))
      )
    },
    plain,
    spread
  )
}

# Under a log link, an effect that the data hardly bound can give a mean that a few draws decide.
warn_if_mean_is_unstable <- function(draws, means) {
  if (
    any(
      colMeans(draws * draws) > 100 * means^2 &
        means > 1.1 * exp(colMeans(log(draws))) &
        means > 0.1
    )
  ) {
    caution(
      c(
        "Some posterior means on the response scale rest on a few extreme draws, and may not exist.",
        i = 'Use the intervals, or transform {.code type = "link"} for a typical value.'
      ),
      "unstable_mean"
    )
  }
}

summarise_moments <- function(fit, rows, request, moments) {
  weights <- fit$posterior$weights
  natural <- core_natural_parameters(fit$structure, fit$posterior$theta)
  outcomes <- outcome_function(fit, request, weights %*% natural$family)
  expect <- function(variance, power = 1) {
    rule <- core_gauss_hermite(3 + 2 * min(10, floor(4 * sqrt(max(0, variance)))))
    at <- moment_quantile(moments$mean, variance, moments$third)
    total <- 0
    for (k in seq_along(rule$nodes)) {
      total <- Map(
        function(value, sum) sum + rule$weights[k] * (if (power == 1) value else value^2),
        outcomes(at(rule$nodes[k])),
        total
      )
    }
    total
  }
  linear <- !request$response || fit$family$link == "identity"
  summaries <- lapply(if (linear) list(moments$mean) else expect(moments$variance), function(mean) {
    cbind(fit = mean)
  })
  variance <- moments$variance
  if (has_new_levels(rows)) {
    variance <- variance +
      drop(new_level_variance(
        fit,
        rows,
        lapply(natural$covariances, function(flat) weights %*% flat)
      ))
  }
  if (request$sd) {
    sds <- if (linear) {
      list(sqrt(variance))
    } else {
      Map(
        function(square, mean) sqrt(pmax(square - mean^2, 0)),
        expect(variance, 2),
        expect(variance)
      )
    }
    summaries <- Map(cbind, summaries, sd = sds)
  }
  if (request$interval == "prediction" && linear) {
    variance <- variance +
      sum(weights * family_rules(fit$family)$parameters(natural$family, fit$response)^2) /
        rows$weight
  }
  if (request$interval == "none") {
    return(summaries)
  }
  ends <- lapply(qnorm(request$bounds), function(score) {
    outcomes(moment_quantile(moments$mean, variance, moments$third)(score))
  })
  Map(cbind, summaries, lwr = ends[[1]], upr = ends[[2]])
}
