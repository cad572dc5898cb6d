# Draws for rows of a regression: their linear predictors, means, responses and log likelihoods.

# A named list of vectors of draws.
family_draws <- function(fit, sample) {
  if (is_categorical(fit)) {
    return(list())
  }
  values <- core_natural_parameters(fit$structure, sample$theta)$family
  natural_family(fit, lapply(seq_len(ncol(values)), function(k) values[, k]))
}

# For each component, a matrix of draws by rows. With `fresh`, a new level has an effect drawn for it.
eta_draws <- function(fit, rows, sample, fresh = TRUE) {
  by_component(fit, sample, function(component, sample) {
    eta <- predictor_draws(component, rows, sample)
    if (fresh && has_new_levels(rows)) eta + new_level_draws(component, rows, sample) else eta
  })
}

# A list of one matrix of means, or of each category's probabilities.
response_means <- function(fit, etas, parameters) {
  rules <- family_rules(fit$family)
  if (!is.null(rules$probabilities)) {
    return(setNames(rules$probabilities(etas, parameters, fit$family), fit$response$categories))
  }
  mu <- inverse_link(fit$family)(etas[[1]])
  list(if (is.null(rules$mean)) mu else rules$mean(mu, parameters))
}

# Binomial responses are proportions, and categories are numbered.
response_draws <- function(fit, etas, parameters, weight) {
  draws <- etas[[1]]
  simulate <- family_rules(fit$family)$simulate
  if (is.null(simulate)) {
    left <- runif(length(draws))
    draws[] <- 1
    for (probability in response_means(fit, etas, parameters)[-length(fit$response$categories)]) {
      left <- left - probability
      draws <- draws + (left > 0)
    }
    return(draws)
  }
  weight <- rep(replace(weight, !(weight > 0), NA), each = nrow(draws))
  draws[] <- suppressWarnings(simulate(inverse_link(fit$family)(draws), parameters, weight))
  draws
}

# `observed` holds each element's `y`, `weight` and `log_constant`. The others may be traced.
response_log_density <- function(fit, etas, parameters, observed) {
  log_density <- family_rules(fit$family)$log_density
  if (!is.null(log_density)) {
    return(
      log_density(observed$y, inverse_link(fit$family)(etas[[1]]), parameters, observed$weight) +
        observed$log_constant
    )
  }
  probabilities <- response_means(fit, etas, parameters)
  chosen <- Reduce(
    `+`,
    Map(
      function(probability, k) probability * (observed$y == k),
      probabilities,
      seq_along(probabilities)
    )
  )
  observed$weight * elementwise("log", chosen) + observed$log_constant
}

# Draws by rows. A row of weight zero has no likelihood.
log_lik_draws <- function(fit, etas, parameters, observed) {
  ndraws <- nrow(etas[[1]])
  idle <- observed$weight == 0
  observed$weight[idle] <- 1
  each <- lapply(observed, function(x) if (all(x == x[1])) x[1] else rep(x, each = ndraws))
  values <- response_log_density(fit, etas, lapply(parameters, rep_len, length(etas[[1]])), each)
  values[, idle] <- 0
  values
}

# Calls f(part, which) for parts of `rows` that are small enough for a matrix of draws. Rows of one group
# go together, so that its effects are drawn for few parts. Returns the results, and the rows' `order`.
over_parts <- function(fit, rows, ndraws, f) {
  order <- do.call(
    order,
    c(lapply(rows$factors[fit$structure$chain + 1], `[[`, "level"), list(seq_len(rows$size)))
  )
  starts <- seq(1, rows$size, by = ceiling(2e6 / ndraws))
  results <- Map(
    function(first, last) f(subset_rows(rows, order[first:last]), order[first:last]),
    starts,
    c(starts[-1] - 1, rows$size)
  )
  list(results = results, order = order)
}

# Joins the parts' matrices, which have a row for each of the rows.
bind_parts <- function(parts, pick = identity) {
  do.call(rbind, lapply(parts$results, pick))[order(parts$order), , drop = FALSE]
}

# The responses as a family's `log_density` takes them, for the fitted rows or for `newdata`.
observed_rows <- function(fit, newdata = NULL) {
  if (is.null(newdata)) {
    frame <- own_frame(fit)
  } else {
    frame <- new_frame(
      one_sided_terms(call("I", fit$formula[[2]]), environment(fit$formula)),
      newdata
    )
    frame[[1]] <- `class<-`(frame[[1]], setdiff(class(frame[[1]]), "AsIs"))
    names(frame) <- names(fit$frame)[1]
    frame[["(weights)"]] <- new_extra(fit, fit$extras$weights, newdata, "weights")
    check_values(
      frame[[1]],
      is.na(frame[[1]]),
      names(frame)[1],
      "no missing values",
      row_names(frame)
    )
  }
  as_observed(read_response(frame, fit$family, fit$extras, fit$response))
}

as_observed <- function(rows) {
  list(
    y = rows$y,
    weight = rows$weight,
    log_constant = rep_len(rows$log_constant %||% 0, length(rows$y))
  )
}

# The responses on the scale of their means.
observed_response <- function(fit) {
  (family_rules(fit$family)$restore %||% identity)(observed_rows(fit)$y)
}
