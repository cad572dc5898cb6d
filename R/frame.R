# The model frame of every variable that the formula uses, and of `extras` (weights, offset, subset).
build_frame <- function(parsed, data, extras, na_action, allow_empty = FALSE) {
  env <- environment(parsed$fixed)
  variables <- model_variables(parsed)
  formula <- as.formula(call("~", variables[[1]], sum_of(variables[-1])), env = env)
  gaps <- NULL
  # na.omit() copies the whole frame even when it has nothing to omit.
  skip_if_complete <- function(frame) {
    if (nrow(frame) == 0) {
      return(frame)
    }
    gaps <<- if (anyNA(frame)) names(Filter(anyNA, frame))
    if (length(gaps) && !is.null(na_action)) match.fun(na_action)(frame) else frame
  }
  for (name in names(Filter(rlang::is_string, extras))) {
    refuse(
      "{.arg {name}} takes a column's name without quotes, as in {.code {name} = {extras[[name]]}}.",
      "bad_argument"
    )
  }
  frame <- naming_unknowns(
    eval(as.call(c(
      quote(stats::model.frame),
      formula,
      data = quote(data),
      extras,
      na.action = skip_if_complete
    ))),
    c(variables, extras),
    data,
    env,
    "data"
  )
  if (nrow(frame) == 0 && !allow_empty) {
    refuse(
      c(
        "There are no rows to fit.",
        i = if (length(gaps)) {
          "Every row has a missing value, in {.or {.var {gaps}}}."
        } else if (!is.null(extras$subset)) {
          "Check {.arg subset}."
        }
      ),
      "bad_data"
    )
  }
  clean_frame(frame, extras)
}

model_variables <- function(parsed) {
  unique(c(
    term_variables(parsed$fixed),
    unlist(lapply(parsed$smooths, `[[`, "variables")),
    unlist(lapply(parsed$bars, function(bar) c(term_variables(bar$effects), bar$variables)))
  ))
}

# Refuses values that can't be used, and drops levels that are not.
clean_frame <- function(frame, extras) {
  for (name in names(frame)) {
    values <- frame[[name]]
    if (is.complex(values) || is.raw(values)) {
      refuse(
        "{.var {column_label(name, extras)}} holds {typeof(values)} values. Convert it to real numbers.",
        "bad_data"
      )
    }
    if (if (is.double(values)) !core_all_finite(values) else anyNA(unclass(values))) {
      check_values(
        values,
        is.na(values),
        column_label(name, extras),
        "no missing values",
        row_names(frame)
      )
      check_finite(frame[name], extras)
    }
    # The response keeps its levels, since they say which one is a success.
    if (name != names(frame)[1] && is.factor(values) && !all(tabulate(values, nlevels(values)))) {
      frame[[name]] <- drop_levels(values, name)
    }
  }
  frame
}

# The fitted rows of the columns of `data` that the frame holds only in transformed form.
source_variables <- function(frame, data, extras) {
  names <- setdiff(
    unlist(lapply(c(attr(frame, "terms"), extras[names(extras) != "subset"]), all.vars)),
    names(frame)
  )
  env <- environment(attr(frame, "terms"))
  variables <- lapply(setNames(nm = names), function(name) {
    if (name %in% names(data)) data[[name]] else get0(name, env)
  })
  rows <- attr(frame, "row.names")
  if (is.data.frame(data) && .row_names_info(data) > 0) {
    rows <- match(row.names(frame), row.names(data))
  }
  rows <- suppressWarnings(as.integer(rows))
  usable <- function(x) is.atomic(x) && NROW(x) >= max(2, rows, na.rm = TRUE)
  lapply(Filter(usable, variables), function(x) {
    if (identical(rows, seq_len(NROW(x)))) x else block_rows(list(x), rows)[[1]]
  })
}

drop_levels <- function(values, name) {
  if (!is.null(attr(values, "contrasts"))) {
    caution(
      "The contrasts of {.var {name}} were dropped, along with its unused levels.",
      "contrasts"
    )
  }
  used <- tabulate(values, nlevels(values)) > 0
  structure(cumsum(used)[values], levels = levels(values)[used], class = class(values))
}

row_names <- function(frame) function() row.names(frame)

# model.frame() calls the extras "(weights)" and "(offset)". Users know them by what they typed.
column_label <- function(name, extras) {
  found <- match(name, sprintf("(%s)", names(extras)))
  if (is.na(found)) {
    name
  } else {
    strtrim(paste(names(extras)[found], "=", deparse1(extras[[found]], nlines = 1)), 60)
  }
}

check_finite <- function(frame, extras = list()) {
  for (name in names(frame)) {
    values <- frame[[name]]
    if (is.double(values) && !core_all_finite(values)) {
      check_values(
        values,
        is.infinite(values),
        column_label(name, extras),
        "finite numbers",
        row_names(frame)
      )
    }
  }
}

# Evaluates `expr`, and if that fails, says which variables can't be found.
naming_unknowns <- function(expr, variables, data, env, argument) {
  # R's own warnings, such as that of log(-1), get a class and a context.
  reword <- function(warning) {
    caution(
      c(
        "R warns as it reads the model's variables from {.arg {argument}}.",
        `!` = "{conditionMessage(warning)}"
      ),
      "variables"
    )
    tryInvokeRestart("muffleWarning")
  }
  tryCatch(withCallingHandlers(expr, simpleWarning = reword), error = function(error) {
    names <- setdiff(unlist(lapply(variables, all.vars)), names(data))
    # A function is a column's stand-in, as `time` may be, unless it is a later argument, as in C(f, contr.sum).
    passed <- unlist(lapply(variables, function(x) {
      if (is.call(x)) lapply(as.list(x)[-(1:2)], all.vars)
    }))
    unknown <- Filter(
      function(name) {
        is.null(get0(name, env)) || (is.function(get0(name, env)) && !name %in% passed)
      },
      names
    )
    if (length(unknown)) {
      refuse("{.arg {argument}} has no column{?s} {.var {unknown}}.", "unknown_column")
    }
    refuse(
      c(
        "The model's variables can't be read from {.arg {argument}}.",
        x = "{conditionMessage(error)}"
      ),
      "bad_data"
    )
  })
}

# As model.frame() classes a variable, but telling dates, times and units of time apart.
variable_class <- function(x) {
  kind <- .MFclass(x)
  if (kind == "other") paste(c(class(x)[1], attr(x, "units")), collapse = " in ") else kind
}

# Whether `expr` takes a column from some other object than `data`, as in `d$x`.
reaches_outside <- function(expr, data) {
  if (!is.call(expr)) {
    return(FALSE)
  }
  if (rlang::is_call(expr, c("$", "[[")) && !any(all.vars(expr[[2]]) %in% names(data))) {
    return(TRUE)
  }
  any(vapply(as.list(expr)[-1], reaches_outside, NA, data))
}

# Gives `terms` the frame's recipes for data-dependent terms such as poly().
with_predvars <- function(terms, frame) {
  whole <- attr(frame, "terms")
  names <- vapply(term_variables(terms), variable_name, "")
  attr(terms, "predvars") <- attr(whole, "predvars")[c(1, 1 + match(names, names(frame)))]
  attr(terms, "dataClasses") <- vapply(frame[names], variable_class, "")
  terms
}
