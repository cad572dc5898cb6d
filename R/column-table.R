# The columns that vi_mixture() and vi_factor() model. Each is a "number", a "count" or a "category", and
# may have missing cells.

# Returns the `table`, and the `recipe` that reads the same columns from new data.
read_columns <- function(formula, data, counts, env, caller) {
  if (rlang::is_string(formula)) {
    formula <- as.formula(formula, env)
  }
  check_argument(
    rlang::is_formula(formula, lhs = FALSE),
    class(formula),
    "a one-sided formula such as ~ a + b",
    "formula"
  )
  if (is.matrix(data)) {
    data <- as.data.frame(data)
  }
  check_argument(is.null(data) || is.list(data), class(data), "a data frame", "data")
  if (is.null(data) && "." %in% all.vars(formula)) {
    refuse("A {.code .} in the formula needs {.arg data}.", "bad_formula")
  }
  terms <- read_terms(formula(read_terms(formula, data = data, simplify = TRUE)))
  if (!length(labels(terms)) || any(attr(terms, "order") > 1) || has_bar(formula[[2]])) {
    refuse(
      "{.fn {caller}} takes a sum of columns, such as {.code ~ a + log(b)} or {.code ~ .}.",
      "bad_formula"
    )
  }
  frame <- naming_unknowns(
    model.frame(terms, data, na.action = na.pass),
    term_variables(terms),
    data,
    environment(terms),
    "data"
  )
  check_finite(frame)
  terms <- attr(frame, "terms")
  environment(terms) <- slim_environment(setdiff(all.names(terms), names(data)), environment(terms))
  table <- flat_columns(frame)
  check_argument(all(counts %in% names(table)), counts, "among the formula's columns", "counts")
  kinds <- ifelse(
    names(table) %in% counts,
    "count",
    ifelse(
      vapply(table, function(x) is.factor(x) || is.character(x) || is.logical(x), NA),
      "category",
      "number"
    )
  )
  recipe <- list(
    terms = terms,
    kinds = setNames(kinds, names(table)),
    levels = lapply(table[kinds == "category"], function(x) levels(factor(x)))
  )
  table <- coded_columns(recipe, table)
  for (name in names(table)) {
    if (!isTRUE(diff(suppressWarnings(range(table[[name]], na.rm = TRUE))) > 0)) {
      refuse("{.var {name}} never varies, so it can't be modelled.", "bad_data")
    }
  }
  list(table = table, recipe = recipe)
}

# Splits matrix columns up.
flat_columns <- function(frame) {
  parts <- Map(
    function(x, name) {
      if (NCOL(x) == 1) {
        setNames(list(x), name)
      } else {
        setNames(asplit(x, 2), colnames(x) %||% paste0(name, seq_len(ncol(x))))
      }
    },
    frame,
    names(frame),
    USE.NAMES = FALSE
  )
  table <- unlist(parts, recursive = FALSE)
  structure(
    table,
    names = make.unique(names(table)),
    class = "data.frame",
    row.names = attr(frame, "row.names")
  )
}

# Doubles, with categories as the numbers of their levels.
coded_columns <- function(recipe, table) {
  for (name in names(table)) {
    x <- table[[name]]
    if (recipe$kinds[[name]] == "category") {
      x <- unclass(with_levels(x, recipe$levels[[name]], name))
    } else if (!is.numeric(unclass(x)) && !all(is.na(x)) || is.factor(x)) {
      refuse("{.var {name}} must hold numbers.", "bad_data")
    }
    x <- as.double(unclass(x))
    if (recipe$kinds[[name]] == "count") {
      check_values(
        x,
        !is.na(x) & (x < 0 | x != round(x)),
        name,
        "counts (whole numbers, none negative)",
        row_names(table)
      )
    }
    table[[name]] <- x
  }
  table
}

# The fit's own table if `newdata` is NULL.
table_for <- function(fit, newdata) {
  if (is.null(newdata)) {
    return(fit$table)
  }
  check_argument(is.list(newdata) || is.matrix(newdata), class(newdata), "a data frame", "newdata")
  coded_columns(
    fit$recipe,
    flat_columns(new_frame(fit$recipe$terms, as.data.frame(newdata, optional = TRUE)))
  )
}

columns_of <- function(table, which) {
  matrix(
    as.double(unlist(table[which], use.names = FALSE)),
    nrow(table),
    dimnames = list(NULL, names(table[which]))
  )
}

describe_columns <- function(recipe, table) {
  counts <- table(in_order(recipe$kinds))
  kinds <- c(number = "numeric", count = "of counts", category = "categorical")[names(counts)]
  gaps <- sum(vapply(table, function(x) sum(is.na(x)), 0))
  c(
    Columns = toString(paste(counts, kinds)),
    Rows = paste0(big(nrow(table)), if (gaps) sprintf(", with %s missing cells", big(gaps)))
  )
}
