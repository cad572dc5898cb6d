# The rows to predict for: the fit's own, or those of `newdata`. The result has `size` complete rows,
# with their `blocks`, `offset` and `factors`, and `complete` says which rows those are. A factor's
# `level` is zero where its effect is left out or unknown, and `new`, if any are, numbers the unknown ones.
prediction_rows <- function(fit, newdata, re_form, allow_new) {
  check_argument(is.null(newdata) || is.list(newdata), class(newdata), "a data frame", "newdata")
  if (!is.null(newdata) && !is.data.frame(newdata)) {
    newdata <- as.data.frame(newdata, optional = TRUE)
  }
  frames <- list()
  frame_for <- function(recipe, conformed = TRUE) {
    if (is.null(newdata)) {
      return(own_frame(fit))
    }
    frame <- new_frame(recipe$terms, newdata)
    frames <<- c(frames, list(frame))
    if (conformed) conform(frame, recipe) else frame
  }
  frame <- frame_for(fit$recipe)
  size <- nrow(frame)
  offset <- frame_offset(frame)
  if (!is.null(newdata)) {
    offset <- offset + (new_extra(fit, fit$extras$offset, newdata, "offset") %||% 0)
  }

  wanted <- wanted_terms(fit, re_form)
  factors <- lapply(fit$groupings, function(grouping) {
    kept <- lapply(grouping$recipes, function(recipe) {
      is.null(wanted) | recipe$labels %in% wanted[[grouping$key]]
    })
    columns <- group_columns(grouping, frame_of = function(j) {
      if (any(kept[[j]])) frame_for(grouping$recipes[[j]])
    })
    columns <- standardised(replace(columns, !unlist(kept), list(NULL)), grouping, size)
    if (!any(unlist(kept))) {
      return(list(level = integer(size), columns = columns))
    }
    # Levels that only rows of weight zero have are new too, and need no permission.
    c(
      known_levels(grouping, frame_for(grouping, FALSE), allow_new || is.null(newdata)),
      list(columns = columns)
    )
  })
  smoothed <- smooth_design(lapply(fit$smooths, function(smooth) {
    smooth_columns(smooth, frame_for(smooth$recipe))
  }))
  complete <- Reduce(`&`, lapply(Filter(length, frames), complete.cases), !is.na(offset))
  rows <- list(
    size = size,
    blocks = c(column_blocks(fit$recipe, frame), smoothed$blocks),
    offset = as.double(offset),
    factors = c(factors, smoothed$factors)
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
    shifted = rows$shifted,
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
  if (!any(new)) {
    return(list(level = level))
  }
  labels <- do.call(
    paste,
    c(unname(lapply(frame[names(grouping$values)], function(x) as_labels(x[new]))), sep = "\r")
  )
  list(
    level = replace(level, new, 0L),
    new = replace(integer(length(new)), new, match(labels, labels))
  )
}

# Treats every level of some factors as new.
all_new <- function(rows, factors = seq_along(rows$factors)) {
  rows$factors[factors] <- lapply(rows$factors[factors], function(factor) {
    list(
      level = 0L * factor$level,
      new = factor$level - (factor$new %||% 0L),
      columns = factor$columns
    )
  })
  rows
}

# For each grouping, the labels of the terms that `re.form` keeps, with "1" for the intercept.
wanted_terms <- function(fit, re_form) {
  if (is.null(re_form)) {
    return(NULL)
  }
  if (rlang::is_na(re_form)) {
    return(list())
  }
  check_argument(
    inherits(re_form, "formula"),
    re_form,
    "NULL, NA or a formula of group terms",
    "re.form"
  )
  wanted <- list()
  for (bar in parse_bars(split_bars(re_form[[length(re_form)]])$bars, environment(re_form))) {
    labels <- c(if (attr(bar$effects, "intercept")) "1", labels(bar$effects))
    recipes <- Find(function(grouping) grouping$key == bar_key(bar), fit$groupings)$recipes
    check_argument(
      all(labels %in% unlist(lapply(recipes, `[[`, "labels"))),
      re_form,
      "made of the fit's own group terms",
      "re.form"
    )
    wanted[[bar_key(bar)]] <- c(wanted[[bar_key(bar)]], labels)
  }
  wanted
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
  # Elsewhere a weight only counts a row several times.
  if (!fit$family$family %in% c("gaussian", "Gamma", "binomial")) {
    return(rep(1, size))
  }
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
