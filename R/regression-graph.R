# Fits a regression by the black-box engine. That serves what Gaussian algebra can't stand in for: a
# categorical response, and coefficients whose priors are bounded or far from normal. The result has the
# form of any other fit in which every effect is global.

needs_graph <- function(fit) {
  # Among few rows, Student's t can have a mode for each choice of outliers, which takes a search.
  few_with_outliers <- fit$family$family == "student" &&
    fit$nobs <= 60 &&
    fit$request$correct &&
    fit$request$divergence == "forward"
  is_categorical(fit) || few_with_outliers || has_graph_priors(fit)
}

has_graph_priors <- function(fit) {
  any(vapply(
    fit$basis$other_priors,
    function(prior) prior$name == "horseshoe" || is_bounded(prior),
    NA
  ))
}

fit_by_graph <- function(fit, built, engine) {
  graph <- core_new_graph()
  parts <- by_component(fit, NULL, function(component, sample) {
    trace_predictor(component, built, graph)
  })
  inputs <- core_input_counts(graph)
  if (inputs[["continuous"]] > most_parameters) {
    refuse(
      "With this family or these priors, a model may have {big(most_parameters)} effects and coefficients.",
      "too_large"
    )
  }
  values <- parts[[1]]$family
  parameters <- natural_family(fit, lapply(seq_along(values), function(k) values[k]))
  core_add_term(
    graph,
    response_log_density(fit, lapply(parts, `[[`, "eta"), parameters, built$observed),
    TRUE
  )

  # A fixed seed keeps vi_glm() deterministic.
  method <- method_for(withr::with_seed(1, blackbox_method("auto", "auto", fit$control)), inputs)
  advice <- "Look for extreme values in the data, and for a prior that they contradict."
  result <- with_engine_errors(core_fit_model(graph, method, engine), advice, advice)
  draws_of <- function(name) {
    outputs <- joined(lapply(parts, `[[`, name))
    if (length(outputs)) {
      t(core_evaluate(graph, outputs, result$inputs, result$settings, engine))
    } else {
      matrix(0, 0, length(result$weights))
    }
  }
  fit$posterior <- list(
    theta = draws_of("theta"),
    globals = draws_of("globals"),
    weights = result$weights,
    theta_points = Inf
  )
  fit$method <- list(approx = "black-box", divergence = "kl", correct = TRUE)
  fit$diagnostics <- new_diagnostics(result$report, fit$response$order_constant %||% 0, result$simd)
  fit
}

# The linear predictor, with the graph's θ, globals and family parameters.
trace_predictor <- function(fit, built, graph) {
  theta <- core_trace_theta(graph, fit$structure)
  basis <- fit$basis
  scale <- fit$response$scale
  own <- trace_coefficients(
    basis,
    graph,
    if (is_ordinal(fit)) length(fit$structure$threshold_means) else 1
  )
  x <- bind_blocks(built$design$columns, fit$nobs)[, basis$kept, drop = FALSE]
  eta <- built$observed$offset +
    c(x %*% basis$shift) +
    reshaped(matrix_product(scale * x %*% basis$to_original, reshaped(own, c(length(own), 1))))

  roots <- theta$roots
  effects <- list()
  for (f in seq_along(fit$structure$factors)) {
    size <- fit$structure$factors[[f]]
    factor <- built$design$factors[[f]]
    terms <- Map(trace_effects, list(graph), roots[seq_along(size$terms)], size$terms, size$levels)
    roots <- roots[-seq_along(size$terms)]
    u <- reshaped(joined(terms), c(size$levels, length(factor$columns)))
    eta <- eta +
      if (size$levels == 1) {
        reshaped(matrix_product(scale * bind_blocks(factor$columns, fit$nobs), t(u)))
      } else {
        Reduce(
          `+`,
          Map(
            function(z, j) scale * z * u[factor$level, j],
            factor$columns,
            seq_along(factor$columns)
          )
        )
      }
    effects[[f]] <- t(u)
  }
  list(
    eta = eta,
    theta = theta$theta,
    family = theta$family,
    globals = joined(c(effects, list(own)))
  )
}

# One term's effects, as levels by columns.
trace_effects <- function(graph, root, width, levels) {
  if (length(root) == 1) {
    return(declare_parameter(
      graph,
      new_distribution("normal", list(0, root)),
      levels * width,
      TRUE
    ))
  }
  declare_correlated_effects(graph, matrix(0, levels, width), reshaped(root, c(width, width)))
}

# The core's coefficients. The first is the mean of an ordinal fit's `thresholds`.
trace_coefficients <- function(basis, graph, thresholds) {
  declare <- function(distribution, size = 1) declare_parameter(graph, distribution, size, TRUE)
  places <- values <- list()
  for (priors in split_horseshoes(basis$other_priors)) {
    value <- if (priors[[1]]$name == "horseshoe") {
      half_t <- function(size, df, scale) {
        declare(new_distribution("student_t", list(df, 0, scale), lower = 0), size)
      }
      inverse_gamma <- function(shape, scale) {
        declare(new_distribution("inv_gamma", list(shape, scale)))
      }
      declare(
        new_distribution("normal", list(0, horseshoe_scales(priors, half_t, inverse_gamma))),
        length(priors)
      )
    } else {
      declare(as_distribution(priors[[1]]))
    }
    field <- function(name) vapply(priors, `[[`, 0, name)
    places <- c(places, list(field("coefficient")))
    values <- c(values, list((value - field("shift")) / field("unit")))
  }
  normal <- setdiff(seq_len(ncol(basis$to_original)), unlist(places))
  if (length(normal)) {
    sds <- prior_scale / sqrt(ifelse(normal == 1, thresholds, 1))
    values <- c(values, list(declare(new_distribution("normal", list(0, sds)), length(normal))))
  }
  joined(values)[order(c(unlist(places), normal))] %||% numeric()
}
