# Runs a model's statements once, on traced arrays, which records its graph.

most_parameters <- 200000
most_iterations <- 200000

# Returns the tracer, an environment that holds the `graph`, the `values` of all names, the `shapes` of
# the parameters and the `observations`.
#
# With `adaptive`, hierarchical effects take the coordinates that suit their data. With `given`, the
# shapes of a fit's parameters, those are the graph's inputs, the discrete ones last, and only the
# observations are traced.
trace_model <- function(model, data, env, adaptive = FALSE, given = NULL) {
  tracer <- new.env()
  tracer$graph <- core_new_graph()
  tracer$values <- list2env(
    data,
    parent = list2env(list(log_sum_exp = language$log_sum_exp), parent = env)
  )
  tracer$unknowns <- model$unknowns
  tracer$adaptive <- adaptive
  tracer$predicting <- !is.null(given)
  tracer$inputs <- c(continuous = 0, discrete = 0)
  tracer$iterations <- 0
  tracer$any_observed <- FALSE
  tracer$observations <- tracer$latent_indices <- tracer$shapes <- list()

  statements <- if (adaptive) with_multipliers(model) else model$statements
  wanted <- seq_along(statements)
  if (tracer$predicting) {
    for (name in names(given)) {
      tracer$values[[name]] <- in_shape(
        core_inputs(tracer$graph, prod(given[[name]]$size), isTRUE(given[[name]]$discrete)),
        given[[name]]
      )
    }
    statements <- Filter(function(statement) statement$kind != "declaration", statements)
    wanted <- which(lengths(lapply(statements, observed_sides, model$unknowns)) > 0)
  }
  statements <- statements[running_order(statements, names(data), wanted)]
  note_index <- function(condition) {
    tracer$latent_indices[[length(tracer$latent_indices) + 1]] <- c(
      unclass(condition),
      statement = tracer$current
    )
  }
  blaming(
    function() tracer$current,
    data = data,
    withCallingHandlers(elbo_latent_index = note_index, {
      for (statement in statements) {
        runner(statement, tracer)(1)
      }
      if (!tracer$predicting) check_latent_indices(tracer)
    })
  )
  tracer
}

# The left sides of the observed statements within a statement.
observed_sides <- function(statement, unknowns) {
  densities <- Filter(function(each) each$kind == "density", simple_statements(list(statement)))
  Filter(
    function(left) !depends_on(left, unknowns),
    lapply(densities, function(each) each$expr[[2]])
  )
}

# Translates a statement once, into a function that runs it. That takes the number of times that the
# enclosing loops will.
runner <- function(statement, tracer) {
  tracer$current <- statement$expr
  run <- switch(
    statement$kind,
    declaration = declaration_runner,
    density = density_runner,
    definition = definition_runner,
    target = target_runner,
    loop = loop_runner,
    branch = branch_runner
  )(statement, tracer)
  function(times) {
    tracer$current <- statement$expr
    run(times)
  }
}

evaluator <- function(expr, tracer) {
  translated <- translate(expr, tracer$unknowns)
  values <- tracer$values
  function() eval(translated, values)
}

definition_runner <- function(statement, tracer) {
  expr <- statement$expr
  values <- tracer$values
  expr <- if (is.name(expr[[2]]) || !statement$writes %in% tracer$unknowns) {
    call("<-", expr[[2]], translate(expr[[3]], tracer$unknowns))
  } else {
    as.call(c(
      write_elements,
      values,
      statement$writes,
      list(translate(expr[[3]], tracer$unknowns)),
      translate_arguments(expr[[2]], tracer$unknowns)[-1]
    ))
  }
  function(times) eval(expr, values)
}

target_runner <- function(statement, tracer) {
  value <- evaluator(statement$expr[[2]], tracer)
  function(times) if (!tracer$predicting) core_add_term(tracer$graph, value())
}

loop_runner <- function(statement, tracer) {
  index <- as.character(statement$expr[[2]])
  range <- evaluator(statement$expr[[3]], tracer)
  body <- lapply(statement$bodies[[1]], runner, tracer)
  values <- tracer$values
  function(times) {
    range <- data_only(range())
    tracer$iterations <- tracer$iterations + length(range)
    if (max(tracer$iterations, as.double(times) * length(range)) > most_iterations) {
      refuse(
        c(
          "Its loops run over {big(most_iterations)} times, which is the limit.",
          i = "Work on whole vectors instead."
        ),
        c("too_large", "mistake")
      )
    }
    hidden <- values[[index]]
    for (value in range) {
      values[[index]] <- value
      for (run in body) {
        run(times * length(range))
      }
    }
    values[[index]] <- hidden
  }
}

branch_runner <- function(statement, tracer) {
  test <- evaluator(statement$expr[[2]], tracer)
  bodies <- c(lapply(statement$bodies, lapply, runner, tracer), list(NULL))
  function(times) {
    for (run in bodies[[if (holds(test())) 1 else 2]]) {
      run(times)
    }
  }
}

# An expression whose value is the distribution that `expr` writes.
translate_distribution <- function(expr, unknowns) {
  name <- call_name(expr)
  if (name == "mixture") {
    arguments <- as.list(expr)[-1]
    parts <- seq_along(arguments) > 1 & rlang::names2(arguments) != "ordered"
    arguments[parts] <- lapply(arguments[parts], translate_distribution, unknowns)
    arguments[!parts] <- lapply(arguments[!parts], translate, unknowns)
    return(as.call(c(new_mixture, arguments)))
  }
  entry <- if (nzchar(name)) distributions[[name]]
  if (is.null(entry) && grepl("_(logit|log)$", name)) {
    mistake(
      "Write the link out, as in {.code bernoulli(plogis(x))} or {.code poisson(exp(x))}. That is just as stable."
    )
  }
  if (is.null(entry)) {
    mistake(c(
      "Its right side is not a known distribution.",
      i = "Use one of {.or {c(names(distributions), 'mixture')}}."
    ))
  }
  matched <- tryCatch(as.list(match.call(entry$arguments, expr))[-1], error = function(error) NULL)
  unnamed <- sum(rlang::names2(as.list(expr)[-1]) == "")
  if (is.null(matched) || !all(entry$names %in% names(matched)) || unnamed > length(entry$names)) {
    mistake(
      "Write it as {.code {name}({toString(entry$names)})}, and name any {.arg lower} or {.arg upper}."
    )
  }
  matched <- lapply(matched, translate, unknowns)
  own <- names(matched) %in% entry$names
  as.call(c(new_distribution, name, as.call(c(list, matched[own])), matched[!own]))
}

density_runner <- function(statement, tracer) {
  left <- statement$expr[[2]]
  observed <- !depends_on(left, tracer$unknowns)
  value <- evaluator(left, tracer)
  right <- translate_distribution(statement$expr[[3]], tracer$unknowns)
  label <- deparse1(left)
  function(times) {
    if (tracer$predicting && !observed) {
      return()
    }
    distribution <- eval(right, tracer$values)
    if (!observed) {
      return(core_add_term(tracer$graph, log_density_terms(distribution, value())))
    }
    # New data need not hold the response.
    absent <- tracer$predicting &&
      !all(vapply(variables_read(left), exists, NA, tracer$values, inherits = FALSE))
    x <- if (!absent) value()
    if (is.data.frame(x)) {
      x <- as.matrix(x)
    }
    x <- if (!absent) observed_values(x, distribution, label)
    terms <- if (!absent) log_density_terms(distribution, x)
    if (tracer$predicting) {
      tracer$observations[[length(tracer$observations) + 1]] <- list(
        left = left,
        distribution = distribution,
        x = x,
        terms = terms
      )
    } else {
      if (!is_traced(terms) && length(terms) && times == 1) {
        cli::cli_inform(
          "{.code {label}} is in {.arg data}, so its statement is observed, and it has no parameter.",
          class = "elbo_constant"
        )
      }
      tracer$any_observed <- TRUE
      core_add_term(tracer$graph, terms, TRUE)
    }
  }
}

declaration_runner <- function(statement, tracer) {
  left <- statement$expr[[2]]
  right <- translate_distribution(statement$expr[[3]], tracer$unknowns)
  if (is.call(left) && any(vapply(as.list(left), is_empty_argument, NA))) {
    mistake("It declares a parameter, so its brackets must give a size for each dimension.")
  }
  function(times) {
    shape <- read_shape(
      if (is.call(left)) lapply(as.list(left)[-(1:2)], function(size) evaluator(size, tracer)())
    )
    if (sum(tracer$inputs) + prod(shape$size) > most_parameters) {
      refuse(
        "The model has more than {big(most_parameters)} parameters, which is the limit.",
        c("too_large", "mistake")
      )
    }
    distribution <- eval(right, tracer$values)
    multiplier <- if (!is.null(statement$multiplier)) evaluator(statement$multiplier, tracer)()
    if (isTRUE(statement$indexed) && length(multiplier) != 1) {
      multiplier <- NULL
    }
    value <- declare_parameter(tracer$graph, distribution, shape$size, tracer$adaptive, multiplier)
    if (is.null(shape$size) && length(value) > 1) {
      shape$size <- length(value)
    }
    shape$discrete <- if (isTRUE(distribution$discrete)) TRUE
    tracer$inputs <- core_input_counts(tracer$graph)
    tracer$shapes[[statement$writes]] <- shape
    tracer$values[[statement$writes]] <- in_shape(value, shape)
  }
}

# A parameter's `size` in each dimension, which is NULL for a scalar, and any `labels` of its elements.
read_shape <- function(brackets) {
  labels <- lapply(brackets, function(size) {
    if (is.factor(size) || is.character(size)) levels(as.factor(size))
  })
  sizes <- Map(
    function(size, levels) if (is.null(levels)) data_only(size) else length(levels),
    brackets,
    labels
  )
  if (!all(vapply(sizes, function(size) is_number(size) && size >= 1 && size == round(size), NA))) {
    mistake(c(
      "Its left side is not in {.arg data}, so it declares a parameter, whose brackets must hold sizes or factors.",
      i = "For one element to each value of a numeric {.code id}, write {.code a[factor(id)]}."
    ))
  }
  list(size = unlist(sizes), labels = if (any(lengths(labels) > 0)) labels)
}

in_shape <- function(value, shape) {
  if (length(shape$size) < 2) {
    return(`names<-`(reshaped(value), shape$labels[[1]]))
  }
  `dimnames<-`(reshaped(value, shape$size), shape$labels)
}

# Finds the parameters that appear once, as z or z[i] times something, and notes that multiplier.
with_multipliers <- function(model) {
  statements <- model$statements
  mentions <- table(unlist(lapply(statements, function(each) all.vars(each$expr, unique = FALSE))))
  products <- function(expr) {
    if (is.call(expr)) {
      c(
        if (call_name(expr) == "*" && length(expr) == 3) list(expr),
        unlist(lapply(as.list(expr)[-1], products))
      )
    }
  }
  simple <- Filter(function(each) is.null(each$bodies) && "*" %in% all.names(each$expr), statements)
  declared <- vapply(
    statements,
    function(each) if (each$kind == "declaration" && is.call(each$expr[[2]])) each$writes else "",
    ""
  )
  for (product in unlist(lapply(simple, function(each) products(each$expr)))) {
    # Of two vectors, the second is taken to be the effect.
    for (side in 3:2) {
      name <- base_name(product[[side]]) %||% NA
      other <- product[[5 - side]]
      i <- match(name, declared)
      if (is.na(i) || mentions[[name]] != 2 || !depends_on(other, model$unknowns)) {
        next
      }
      statements[[i]][c("multiplier", "indexed")] <- list(other, is.call(product[[side]]))
      statements[[i]]$reads <- union(statements[[i]]$reads, variables_read(other))
      break
    }
  }
  # Two such statements could wait for each other.
  runs <- !inherits(
    try(running_order(statements, character(), seq_along(statements)), silent = TRUE),
    "try-error"
  )
  if (runs) statements else model$statements
}

# An index is checked where every discrete parameter is at its lowest, and at its highest.
check_latent_indices <- function(tracer) {
  if (!length(tracer$latent_indices)) {
    return()
  }
  indices <- lapply(tracer$latent_indices, `[[`, "index")
  states <- rbind(0, c(numeric(tracer$inputs[["continuous"]]), core_categories(tracer$graph) - 1))
  values <- core_evaluate(
    tracer$graph,
    joined(indices),
    states,
    numeric(),
    engine_settings(vi_control(1))
  )
  owner <- rep(seq_along(indices), lengths(indices))[col(values)]
  extents <- vapply(tracer$latent_indices, `[[`, 0, "extent")[owner]
  bad <- which(values < 1 | values > extents | values != round(values))[1]
  if (!is.na(bad)) {
    tracer$current <- tracer$latent_indices[[owner[bad]]]$statement
    mistake("An index can be {values[bad]}, but must be a whole number from 1 to {extents[bad]}.")
  }
}
