# Reads a model into statements, and puts them in an order that can run. A statement is a list of its
# `expr`, its `kind`, the names that it `reads` and `writes`, and the parts of its kind.

most_depth <- 100
most_statements <- 1000

# `written` is the unevaluated argument, which is the model itself if it is a braced block.
model_expressions <- function(written, value) {
  model <- if (rlang::is_call(written, "{")) written else value
  if (is.call(model)) {
    model <- if (rlang::is_call(model, "{")) as.list(model)[-1] else list(model)
  }
  ok <- (is.list(model) || is.expression(model)) && length(model) > 0 && !is.data.frame(model)
  check_argument(
    ok,
    model,
    "a braced block of statements, a quoted one, or a list of formulas",
    "model"
  )
  if (length(model) > most_statements) {
    refuse(
      "The model has {big(length(model))} statements, and the limit is {big(most_statements)}.",
      "too_large"
    )
  }
  check_depth(as.list(model))
  lapply(unname(as.list(model)), function(expr) {
    utils::removeSource(if (is.call(expr)) `attributes<-`(expr, NULL) else call("(", expr))
  })
}

# Level by level, since recursion is what a deep model would break.
check_depth <- function(exprs) {
  for (depth in seq_len(most_depth + 1)) {
    exprs <- unlist(
      lapply(exprs[vapply(exprs, is.call, NA)], function(expr) as.list(unclass(expr))),
      recursive = FALSE
    )
    if (!length(exprs)) {
      return()
    }
  }
  refuse(
    c(
      "The model nests calls more than {most_depth} deep.",
      i = "Write a long sum as a matrix product, or name its parts with {.code <-}."
    ),
    "too_large"
  )
}

# Runs `code`, and reports any error or warning as a fault of the statement that `current()` gives.
blaming <- function(current, code, data = list(), heading = "The model", class = "bad_model") {
  blame <- function(condition) {
    statement <- strtrim(gsub("\\s+", " ", deparse1(current())), 200)
    too_large <- inherits(condition, c("std::length_error", "elbo_too_large"))
    cause <- if (inherits(condition, "std::length_error")) {
      graph_limits
    } else {
      conditionMessage(condition)
    }
    cause <- sub("\n.*", "", cause[1] %||% "")
    advice <- condition$body
    if (inherits(condition, "elbo_mistake")) {
      cause <- condition$message
    }
    advice <- data_advice(cause, data[intersect(all.vars(current()), names(data))]) %||% advice
    refuse(
      c(
        "{heading} fails at {.code {statement}}.",
        x = "{cause}",
        i = if (length(advice)) "{advice}"
      ),
      c(if (too_large) "too_large", class)
    )
  }
  tryCatch(code, error = blame, warning = blame)
}

# The core sees only values, so this names the variables of a statement's `data` that have the fault.
data_advice <- function(cause, data) {
  advise <- function(is_faulty, text) {
    faulty <- names(Filter(is_faulty, data))
    if (length(faulty)) cli::format_inline(text)
  }
  switch(
    cause[1],
    "It meets a missing value." = advise(
      function(x) !is.function(x) && anyNA(x),
      "Drop or fill in the missing values of {.var {faulty}}."
    ),
    "It computes with something that is not a number." = advise(
      function(x) !is.numeric(x) && !is.logical(x),
      "Convert {.var {faulty}} to numbers, unless {?it is an index/they are indices}."
    ),
    "It multiplies a parameter by infinity." = advise(
      function(x) is.numeric(x) && any(is.infinite(x)),
      "Drop or replace the infinite values of {.var {faulty}}."
    )
  )
}

graph_limits <- "The model is too large: the limits are 3 million operations and 100 million values."

variables_read <- function(expr) {
  if (!is.call(expr) || !any(all.names(expr) %in% c("$", "::", "function"))) {
    return(all.vars(expr))
  }
  switch(
    if (is.name(expr[[1]])) as.character(expr[[1]]) else "",
    `$` = variables_read(expr[[2]]),
    `::` = character(),
    `function` = setdiff(variables_read(expr[[3]]), names(expr[[2]])),
    unique(unlist(lapply(as.list(expr)[-1], variables_read)))
  )
}

# The name in `name` or `name[...]`, or NULL.
base_name <- function(expr) {
  if (is_empty_argument(expr)) {
    return(NULL)
  }
  if (is.name(expr)) {
    as.character(expr)
  } else if (rlang::is_call(expr, c("[", "[[")) && length(expr) > 1 && is.name(expr[[2]])) {
    base_name(expr[[2]])
  }
}

# The name of a statement's call, or "" if it has the wrong parts, as one that code built may have.
statement_name <- function(expr) {
  name <- call_name(expr)
  sizes <- switch(
    name,
    `~` = 2:3,
    `<-` = ,
    `=` = 3,
    target = 2,
    `for` = 4,
    `if` = 3:4,
    length(expr)
  )
  whole <- nzchar(name) &&
    length(expr) %in% sizes &&
    !any(vapply(as.list(expr), is_empty_argument, NA)) &&
    (name != "for" || is.name(expr[[2]]))
  if (whole) name else ""
}

read_statement <- function(expr, known, nested = FALSE) {
  parts <- switch(
    statement_name(expr),
    `~` = read_density(expr, known, nested),
    `<-` = ,
    `=` = read_definition(expr),
    target = list(kind = "target", reads = variables_read(expr[[2]])),
    `for` = {
      index <- as.character(expr[[2]])
      read_compound("loop", expr[[3]], list(expr[[4]]), c(known, index), index)
    },
    `if` = read_compound("branch", expr[[2]], as.list(expr)[-(1:2)], known)
  )
  if (is.null(parts)) {
    mistake(
      "A statement must be {.code left ~ distribution()}, {.code name <- value}, {.code target()} or a loop."
    )
  }
  c(list(expr = expr), parts)
}

read_density <- function(expr, known, nested) {
  if (length(expr) != 3) {
    mistake("It needs a left side.")
  }
  name <- base_name(expr[[2]])
  declares <- !is.null(name) && !name %in% known
  if (declares && nested) {
    mistake(c(
      "{.var {name}} is not in {.arg data}, and a parameter can't be declared inside a loop.",
      i = "Declare it whole outside the loop, as in {.code {name}[N] ~ normal(0, 1)}."
    ))
  }
  left <- if (declares) setdiff(variables_read(expr[[2]]), name) else variables_read(expr[[2]])
  list(
    kind = if (declares) "declaration" else "density",
    reads = union(left, variables_read(expr[[3]])),
    writes = if (declares) name
  )
}

read_definition <- function(expr) {
  name <- base_name(expr[[2]])
  if (is.null(name)) {
    mistake("Its left side must be a name, or elements of one.")
  }
  list(
    kind = "definition",
    reads = union(if (is.call(expr[[2]])) variables_read(expr[[2]]), variables_read(expr[[3]])),
    writes = name
  )
}

read_compound <- function(kind, control, blocks, known, index = NULL) {
  bodies <- lapply(blocks, function(block) {
    lapply(
      if (rlang::is_call(block, "{")) as.list(block)[-1] else list(block),
      read_statement,
      known,
      TRUE
    )
  })
  inner <- function(field) unlist(lapply(unlist(bodies, recursive = FALSE), `[[`, field))
  list(
    kind = kind,
    bodies = bodies,
    reads = union(variables_read(control), setdiff(inner("reads"), index)),
    writes = unique(inner("writes"))
  )
}

# The statements that are not loops or branches, at any depth.
simple_statements <- function(statements) {
  unlist(
    lapply(statements, function(statement) {
      if (is.null(statement$bodies)) {
        list(statement)
      } else {
        simple_statements(unlist(statement$bodies, recursive = FALSE))
      }
    }),
    recursive = FALSE
  )
}

defined_names <- function(exprs) {
  unlist(lapply(exprs, function(expr) {
    switch(
      statement_name(expr),
      `<-` = ,
      `=` = base_name(expr[[2]]),
      `for` = ,
      `if` = ,
      `{` = defined_names(as.list(expr)[-1])
    )
  }))
}

# Returns the `statements`, and the names of the `parameters` and of all `unknowns`, which are those and
# whatever depends on them.
read_model <- function(exprs, data_names, env) {
  known <- union(data_names, defined_names(exprs))
  current <- NULL
  blaming(function() current, {
    statements <- lapply(exprs, function(expr) read_statement(current <<- expr, known))
    declarations <- Filter(function(statement) statement$kind == "declaration", statements)
    parameters <- vapply(declarations, `[[`, "", "writes")
    if (anyDuplicated(parameters)) {
      current <- declarations[[anyDuplicated(parameters)]]$expr
      mistake(c(
        "{.var {parameters[anyDuplicated(parameters)]}} is declared twice.",
        i = "To give a parameter a second density, copy it with {.code <-} or use {.fn target}."
      ))
    }
    for (statement in statements) {
      current <- statement$expr
      check_names(statement, c(known, parameters), env)
    }
  })
  if (!length(parameters)) {
    refuse(
      c(
        "The model has no parameters.",
        i = "A parameter is a name that is left of {.code ~} and not in {.arg data}."
      ),
      "bad_model"
    )
  }
  definitions <- Filter(
    function(statement) statement$kind == "definition",
    simple_statements(statements)
  )
  unknowns <- parameters
  repeat {
    found <- unlist(lapply(definitions, function(each) {
      if (depends_on(each$expr[[3]], unknowns)) each$writes
    }))
    if (all(found %in% unknowns)) {
      break
    }
    unknowns <- union(unknowns, found)
  }
  list(
    statements = statements,
    parameters = parameters,
    unknowns = unknowns,
    defined = setdiff(known, data_names)
  )
}

# R's own constants are known, and so are functions that are passed to functions.
check_names <- function(statement, known, env) {
  unknown <- setdiff(
    statement$reads,
    c(known, "pi", "T", "F", "letters", "LETTERS", ".Machine", ".")
  )
  takes_functions <- c(
    "apply",
    "sapply",
    "lapply",
    "vapply",
    "tapply",
    "mapply",
    "Map",
    "Reduce",
    "outer",
    "ave",
    "aggregate",
    "sweep",
    "do.call"
  )
  if (any(all.names(statement$expr) %in% takes_functions)) {
    unknown <- unknown[!vapply(unknown, exists, NA, envir = env, mode = "function")]
  }
  if (length(unknown)) {
    mistake(c(
      "{.var {unknown}} {?is/are} not in {.arg data}, and the model does not declare or define {?it/them}.",
      i = if (
        any(
          vapply(unknown, exists, NA, envir = env) & !vapply(unknown, exists, NA, envir = baseenv())
        )
      ) {
        "Variables are never taken from the workspace."
      }
    ))
  }
}

# For each statement, those that must run first: all that write what it reads, except that the writers
# of one name keep their order.
prerequisites <- function(statements, data_names) {
  writes <- lapply(statements, `[[`, "writes")
  writers <- split(rep(seq_along(statements), lengths(writes)), unlist(writes))
  lapply(seq_along(statements), function(i) {
    own <- unlist(writers[writes[[i]]])
    statement <- statements[[i]]
    circular <- is.null(statement$bodies) &&
      any(writes[[i]] %in% setdiff(statement$reads, data_names)) &&
      own[1] == i
    unique(c(unlist(writers[setdiff(statement$reads, writes[[i]])]), own[own < i], if (circular) i))
  })
}

# The places of the `wanted` statements and of all they need, in an order that can run.
running_order <- function(statements, data_names, wanted = seq_along(statements)) {
  needs <- prerequisites(statements, data_names)
  while (!all(unlist(needs[wanted]) %in% wanted)) {
    wanted <- union(wanted, unlist(needs[wanted]))
  }
  waiting <- sort(wanted)
  done <- logical(length(statements))
  order <- integer()
  while (length(waiting)) {
    before <- length(order)
    for (i in waiting) {
      done[i] <- all(done[needs[[i]]])
      order <- c(order, i[done[i]])
    }
    waiting <- waiting[!done[waiting]]
    if (length(order) == before) refuse_cycle(statements, needs, waiting)
  }
  order
}

refuse_cycle <- function(statements, needs, waiting) {
  path <- waiting[1]
  while (!anyDuplicated(path)) {
    path <- c(intersect(needs[[path[1]]], waiting)[1], path)
  }
  cycle <- path[seq_len(anyDuplicated(path) - 1)]
  names <- unique(unlist(lapply(statements[cycle], `[[`, "writes")))
  blaming(
    function() statements[[cycle[1]]]$expr,
    mistake("It is part of a cycle: {.var {names}} {?depends on itself/depend on each other}.")
  )
}
