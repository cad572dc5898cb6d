# The rows to predict for: the fit's own, or those of `newdata`. The result has `size` complete rows,
# with their `blocks`, `offset` and `factors`, and `complete` says which rows those are. A factor's
# `level` is zero where its effect is left out or unknown, and `new` marks the unknown ones.
prediction_rows <- function(fit, newdata, re_form, allow_new) {
  check_argument(is.null(newdata) || is.list(newdata), class(newdata), "a data frame", "newdata")
  if (!is.null(newdata) && !is.data.frame(newdata)) {
    newdata <- as.data.frame(newdata, optional = TRUE)
  }
  frames <- list()
  frame_for <- function(recipe, conformed = TRUE) {
    if (is.null(newdata)) {
      return(fit$frame)
    }
    frame <- new_frame(recipe$terms, newdata)
    frames <<- c(frames, list(frame))
    if (conformed) conform(frame, recipe) else frame
  }
  frame <- frame_for(fit$recipe)
  size <- nrow(frame)
  offset <- model.offset(frame) %||% numeric(size)
  if (!is.null(newdata)) {
    offset <- offset + (new_extra(fit, fit$extras$offset, newdata, "offset") %||% 0)
  }

  labels <- kept_labels(fit, re_form)
  factors <- lapply(fit$groupings, function(grouping) {
    kept <- grouping$labels %in% labels
    columns <- group_columns(grouping, frame_of = function(j) {
      if (kept[j]) frame_for(grouping$recipes[[j]])
    })
    left_out <- vapply(columns, is.null, NA)
    columns <- replace(standardised(columns, grouping), left_out, list(numeric(size)))
    if (!any(kept)) {
      return(list(level = integer(size), new = logical(size), columns = columns))
    }
    # Levels that only rows of weight zero have are new too, and need no permission.
    c(
      known_levels(grouping, frame_for(grouping, FALSE), allow_new || is.null(newdata)),
      list(columns = columns)
    )
  })
  complete <- Reduce(`&`, lapply(Filter(length, frames), complete.cases), !is.na(offset))
  rows <- list(
    size = size,
    blocks = column_blocks(fit$recipe, frame),
    offset = as.double(offset),
    factors = factors
  )
  if (!all(complete)) {
    rows <- subset_rows(rows, which(complete))
  }
  c(rows, list(complete = complete, names = attr(frame, "row.names")))
}

subset_rows <- function(rows, which) {
  list(
    size = length(which),
    blocks = block_rows(rows$blocks, which),
    offset = rows$offset[which],
    weight = rows$weight[which],
    factors = lapply(rows$factors, function(factor) {
      list(
        level = factor$level[which],
        new = factor$new[which],
        columns = block_rows(factor$columns, which)
      )
    })
  )
}

known_levels <- function(grouping, frame, allow_new) {
  level <- match_levels(grouping, frame)
  new <- is.na(level)
  if (any(new) && !allow_new) {
    variables <- frame[names(grouping$values)]
    variables <- variables[new & complete.cases(variables), , drop = FALSE]
    unseen <- unique(do.call(paste, c(unname(lapply(variables, as_labels)), sep = "_")))
    if (length(unseen)) {
      refuse(
        c(
          "{.var {grouping$name}} has {cli::qty(unseen)}{?a level/levels} that the fit has not seen: {.val {unseen}}.",
          i = "Set {.code allow.new.levels = TRUE} to predict for new levels."
        ),
        "new_level"
      )
    }
  }
  list(level = replace(level, new, 0L), new = new)
}

# The labels of the group terms that `re.form` keeps.
kept_labels <- function(fit, re_form) {
  all <- unlist(lapply(fit$groupings, `[[`, "labels"))
  if (is.null(re_form)) {
    return(all)
  }
  if (rlang::is_na(re_form)) {
    return(character())
  }
  check_argument(
    inherits(re_form, "formula"),
    re_form,
    "NULL, NA or a formula of group terms",
    "re.form"
  )
  bars <- parse_bars(split_bars(re_form[[length(re_form)]])$bars, environment(re_form))
  labels <- vapply(bars, bar_label, "")
  check_argument(all(labels %in% all), re_form, "made of the fit's own group terms", "re.form")
  labels
}

# An `offset` or `weights` argument, evaluated again in new data.
new_extra <- function(fit, expr, newdata, name) {
  if (is.null(expr)) {
    return(NULL)
  }
  env <- environment(fit$formula)
  values <- naming_unknowns(eval(expr, newdata, env), list(expr), newdata, env, "newdata")
  # A vector from outside the data belongs to the fitted rows, even if its length happens to fit.
  if (
    !is.null(values) &&
      (!any(all.vars(expr) %in% names(newdata)) ||
        reaches_outside(expr, newdata) ||
        length(values) != nrow(newdata))
  ) {
    refuse(
      c(
        "The {name} {.code {strtrim(deparse1(expr, nlines = 1), 40)}} can't be evaluated in {.arg newdata}.",
        i = "Write {.arg {name}} in terms of columns of {.arg data}, and give {.arg newdata} those columns."
      ),
      "unknown_column"
    )
  }
  check_values(values, is.infinite(values), deparse1(expr), "finite numbers", row_names(newdata))
  values
}

# The trials or precision of each row, for a prediction interval.
prediction_weights <- function(fit, newdata, size) {
  own <- is.null(newdata)
  weights <- (if (own) {
    fit$frame[["(weights)"]]
  } else {
    new_extra(fit, fit$extras$weights, newdata, "weights")
  }) %||%
    rep(1, size)
  if (NCOL(fit$frame[[1]]) == 1) {
    return(weights)
  }
  # In cbind(y, n - y), the trials do not depend on y, which new data may lack.
  response <- fit$formula[[2]]
  if (
    !own &&
      rlang::is_call(response, "cbind") &&
      rlang::is_call(response[[3]], "-", n = 2) &&
      identical(response[[3]][[3]], response[[2]])
  ) {
    return(new_extra(fit, response[[3]][[2]], newdata, "trials"))
  }
  rowSums(
    if (own) {
      fit$frame[[1]]
    } else {
      new_frame(one_sided_terms(response, environment(fit$formula)), newdata)[[1]]
    }
  )
}
