# What predict() reports for complete rows: a list with a matrix for each outcome (one, or each
# category), whose columns are `fit` and, as far as `request` asks, `lwr`, `upr` and `sd`.

most_rows_by_draws <- 1000

summarise_rows <- function(fit, rows, request) {
  request$linear <- !request$response || fit$family$family %in% c("gaussian", "student")
  if (request$linear) {
    means <- by_component(fit, NULL, function(component, sample) predictor_mean(component, rows))
    names(means) <- if (is_categorical(fit)) fit$response$categories[-1]
    if (request$interval == "none" && !request$sd) {
      return(lapply(means, function(mean) cbind(fit = mean)))
    }
  }
  if (rows$size == 0) {
    empty <- matrix(0, 0, 4, dimnames = list(NULL, c("fit", "sd", "lwr", "upr")))
    return(
      if (request$linear) {
        lapply(means, function(mean) empty)
      } else {
        lapply(setNames(nm = fit$response$categories %||% ""), function(name) empty)
      }
    )
  }
  if (rows$size <= most_rows_by_draws || is.null(fit$posterior$local)) {
    summaries <- summarise_draws(fit, rows, request)
  } else {
    moments <- predictor_moments(fit, rows)
    summaries <- summarise_moments(fit, rows, request, moments)
    # Where the coefficients are this uncertain their posterior may be half a bell, which only draws show.
    doubtful <- which(moments$global_variance > 0.5 & fit$family$link != "identity")
    redone <- if (length(doubtful)) summarise_draws(fit, subset_rows(rows, doubtful), request)
    for (k in seq_along(redone)) {
      summaries[[k]][doubtful, colnames(redone[[k]])] <- redone[[k]]
    }
  }
  if (request$linear) {
    summaries <- Map(function(mean, summary) `[<-`(summary, , "fit", mean), means, summaries)
  }
  summaries
}

outcomes_of <- function(fit, request, etas, parameters) {
  if (request$response) response_means(fit, etas, parameters) else etas
}

# For each outcome, a matrix of each column's `lwr` and `upr`.
interval_ends <- function(fit, request, etas, parameters, weight) {
  draws <- if (request$interval == "prediction") {
    list(response_draws(fit, etas, parameters, weight))
  } else {
    outcomes_of(fit, request, etas, parameters)
  }
  lapply(draws, function(each) {
    `colnames<-`(
      core_quantiles(each, numeric(), request$bounds, engine_settings(fit$control)),
      c("lwr", "upr")
    )
  })
}

summarise_draws <- function(fit, rows, request) {
  local_fixed_seed()
  ndraws <- c(20000, 4000, 1000)[1 + sum(rows$size > c(50, most_rows_by_draws))]
  sample <- resample(fit, ndraws)
  parameters <- family_draws(fit, sample)
  parts <- over_parts(fit, rows, ndraws, function(part, which) {
    etas <- eta_draws(fit, part, sample, fresh = FALSE)
    plain <- outcomes_of(fit, request, etas, parameters)
    summaries <- lapply(plain, function(draws) cbind(fit = colMeans(draws)))
    if (request$response && fit$family$link == "log") {
      warn_if_mean_is_unstable(plain[[1]], summaries[[1]])
    }
    if (has_new_levels(part) && (request$interval != "none" || request$sd)) {
      etas <- eta_draws(fit, part, sample)
    }
    if (request$sd) {
      sds <- lapply(outcomes_of(fit, request, etas, parameters), function(draws) {
        sqrt(colMeans((draws - rep(colMeans(draws), each = ndraws))^2))
      })
      summaries <- Map(cbind, summaries, sd = sds)
    }
    if (request$interval == "none") {
      summaries
    } else {
      Map(cbind, summaries, interval_ends(fit, request, etas, parameters, part$weight))
    }
  })
  first <- parts$results[[1]]
  setNames(
    lapply(seq_along(first), function(k) bind_parts(parts, function(result) result[[k]])),
    names(first)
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
  parameters <- mean_parameters(fit)
  outcomes <- function(eta) outcomes_of(fit, request, list(eta), parameters)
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
  summaries <- lapply(
    if (request$linear) list(moments$mean) else expect(moments$variance),
    function(mean) cbind(fit = mean)
  )
  variance <- moments$variance
  if (has_new_levels(rows)) {
    covariances <- core_natural_parameters(fit$structure, fit$posterior$theta)$covariances
    variance <- variance +
      drop(new_level_variance(fit, rows, lapply(covariances, crossprod, x = fit$posterior$weights)))
  }
  if (request$sd) {
    sds <- if (request$linear) {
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
  if (request$interval == "none") {
    return(summaries)
  }
  if (request$interval == "prediction" && fit$family$family == "gaussian") {
    variance <- variance +
      sum(fit$posterior$weights * family_draws(fit, fit$posterior)$sigma^2) /
        replace(rows$weight, rows$weight == 0, NA)
  } else if (
    request$interval == "prediction" ||
      (request$response && (is_ordinal(fit) || !is.null(family_rules(fit$family)$mean)))
  ) {
    return(Map(
      cbind,
      summaries,
      ends_by_cell(fit, request, moments$mean, variance, moments$third, rows$weight)
    ))
  }
  ends <- lapply(qnorm(request$bounds), function(score) {
    outcomes(moment_quantile(moments$mean, variance, moments$third)(score))
  })
  Map(cbind, summaries, lwr = ends[[1]], upr = ends[[2]])
}

# Intervals that the linear predictor's own quantiles do not give, by simulation. Rows whose moments agree
# to about a tenth of the interval's sd share a cell, and each cell is simulated once.
ends_by_cell <- function(fit, request, mean, variance, third, weight = NULL) {
  local_fixed_seed()
  ndraws <- 2000
  parameters <- family_draws(fit, resample(fit, ndraws))
  weight <- weight %||% rep(1, length(mean))
  noise <- 0
  if (request$interval == "prediction") {
    typical <- lapply(parameters, median)
    mu <- inverse_link(fit$family)(mean)
    noise <- typical$sigma %||%
      pmin(
        1,
        sqrt(family_rules(fit$family)$variance(mu, typical, weight)) /
          make.link(fit$family$link)$mu.eta(mean)
      )
  }
  spread <- exp(round(log(pmax(variance + noise^2, 1e-12, na.rm = TRUE)) * 4) / 8)
  keys <- list(
    round(mean / spread * 8),
    spread,
    round(sqrt(variance) / spread * 8),
    round(third / spread^3 * 4),
    signif(weight, 2)
  )
  cell <- Reduce(
    function(cell, key) match(both <- cell * (length(key) + 1) + match(key, key), both),
    keys,
    0
  )
  firsts <- which(cell == seq_along(cell))
  scores <- qnorm(ppoints(ndraws))
  parts <- lapply(split(firsts, seq_along(firsts) %/% 1000), function(rows) {
    each <- function(x) rep(x[rows], each = ndraws)
    eta <- matrix(moment_quantile(each(mean), each(variance), each(third))(scores), ndraws)
    interval_ends(fit, request, list(eta), parameters, weight[rows])
  })
  lapply(do.call(Map, c(list(rbind), unname(parts))), function(ends) {
    ends[match(cell, firsts), , drop = FALSE]
  })
}
