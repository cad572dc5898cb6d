# A *grouping* is one grouping factor with all of its terms. Its columns are standardised, and
# `to_original` takes effects on those columns back to the user's.

# `members` holds the grouping variables of the rows that have weight.
make_groupings <- function(bars, frame, members) {
  keys <- vapply(bars, bar_key, "")
  unname(lapply(split(as.list(bars), factor(keys, unique(keys))), make_grouping, frame, members))
}

make_grouping <- function(bars, frame, members) {
  name <- bars[[1]]$name
  env <- environment(bars[[1]]$effects)
  terms <- with_predvars(one_sided_terms(sum_of(bars[[1]]$variables), env), frame)
  if (any(vapply(frame[names(attr(terms, "dataClasses"))], NCOL, 0) > 1)) {
    refuse("{.var {name}} has several columns, so it can't be a grouping factor.", "bad_data")
  }
  grouping <- c(
    list(name = name, terms = terms),
    find_levels(members[names(attr(terms, "dataClasses"))])
  )
  if (length(grouping$levels) < 2) {
    refuse("{.var {name}} has only one level, so it can't be a grouping factor.", "bad_data")
  }
  grouping$recipes <- lapply(bars, function(bar) make_recipe(bar$effects, frame))
  grouping$key <- bar_key(bars[[1]])
  grouping$columns <- unlist(lapply(grouping$recipes, `[[`, "names"))
  check_group_columns(grouping)
  grouping$widths <- unlist(Map(
    function(bar, recipe) {
      if (bar$correlated) length(recipe$names) else rep(1L, length(recipe$names))
    },
    bars,
    grouping$recipes
  ))
  grouping
}

# a:b and b:a are one factor.
bar_key <- function(bar) toString(sort(vapply(bar$variables, variable_name, "")))

most_group_columns <- 20

check_group_columns <- function(grouping) {
  columns <- grouping$columns
  if (any(lengths(lapply(grouping$recipes, `[[`, "names")) == 0)) {
    refuse("A group term of {.var {grouping$name}} has no columns.", "bad_formula")
  }
  if (anyDuplicated(columns)) {
    refuse(
      c(
        "{.var {columns[duplicated(columns)][1]}} varies by {.var {grouping$name}} in more than one term.",
        i = "Each group term has an intercept unless it is written as {.code (0 + x | group)}."
      ),
      "bad_formula"
    )
  }
  if (length(columns) > most_group_columns) {
    refuse(
      c(
        "{length(columns)} columns vary by {.var {grouping$name}}, and the limit is {most_group_columns}.",
        i = "For a factor with many levels, write {.code (1 | group:factor)}."
      ),
      "too_large"
    )
  }
}

# `scalars` is that of `row_totals()`.
with_standard_columns <- function(groupings, scalars, priors) {
  at <- 2
  lapply(groupings, function(grouping) {
    own <- at + seq_along(grouping$columns)
    at <<- max(own)
    moments <- column_moments(some_columns(scalars, own))
    c(
      grouping,
      list(to_original = standard_columns(grouping, moments, may_centre(priors, grouping$name)))
    )
  })
}

# Slopes are scaled to unit sd, and centred if they share a correlated term with an intercept.
standard_columns <- function(grouping, moments, may_centre) {
  term <- rep(seq_along(grouping$widths), grouping$widths)
  intercept <- grouping$columns == "(Intercept)"
  to_original <- diag(length(term))
  for (j in which(!intercept)) {
    partner <- which(intercept & term == term[j] & may_centre)
    if (!is.finite(moments$sd[j])) {
      refuse("{.var {grouping$columns[j]}} is too large to compute with. Rescale it.", "bad_data")
    }
    if (moments$sd[j] <= 1e-12 * abs(moments$mean[j])) {
      refuse(
        "{.var {grouping$columns[j]}} is constant, so it has no slope to vary by {.var {grouping$name}}.",
        "bad_data"
      )
    }
    to_original[c(j, partner), j] <- c(1, -moments$mean[j][length(partner)]) / moments$sd[j]
  }
  to_original
}

# A list of the grouping's columns. `frame_of` finds a recipe's variables, or else gives NULL, and
# that term's columns are then NULL too.
group_columns <- function(grouping, frame, frame_of = function(j) frame) {
  unlist(
    recursive = FALSE,
    lapply(seq_along(grouping$recipes), function(j) {
      recipe <- grouping$recipes[[j]]
      frame <- frame_of(j)
      if (is.null(frame)) {
        return(vector("list", length(recipe$names)))
      }
      blocks <- column_blocks(recipe, frame)
      if (recipe$plain) {
        blocks
      } else {
        lapply(seq_along(recipe$names), function(k) as.vector(blocks[[1]][, k]))
      }
    })
  )
}

# A NULL column counts as zeros.
standardised <- function(columns, grouping, size) {
  lapply(seq_along(columns), function(b) {
    shares <- grouping$to_original[, b] * (lengths(columns) > 0)
    parts <- lapply(which(shares != 0), function(a) {
      if (shares[a] == 1) columns[[a]] else shares[a] * columns[[a]]
    })
    Reduce(`+`, parts) %||% numeric(size)
  })
}

# Whole numbers are spelled in full, so that 300000 and 300000L name one level.
as_labels <- function(values) {
  if (is.double(values) && is.numeric(values)) {
    values <- as.vector(unclass(values))
    return(ifelse(values == round(values), sprintf("%.0f", values + 0), as.character(values)))
  }
  as.character(values)
}

# Each variable's distinct `values`, and the `keys` and `levels` of the combinations that occur.
find_levels <- function(variables) {
  values <- lapply(variables, function(x) {
    if (is.factor(x)) levels(x)[tabulate(x, nlevels(x)) > 0] else sort(unique(plain_ids(x)))
  })
  if (length(values) == 1) {
    return(list(values = values, keys = NULL, levels = make.unique(as_labels(values[[1]]))))
  }
  keys <- level_keys(variables, values)
  first <- which(!duplicated(keys))
  first <- first[order(keys[first])]
  labels <- do.call(paste, c(unname(lapply(variables, function(x) as_labels(x[first]))), sep = "_"))
  list(values = values, keys = keys[first], levels = make.unique(labels))
}

plain_ids <- function(x) {
  if (is.numeric(x) && !inherits(x, "integer64")) as.vector(unclass(x)) else as.character(x)
}

# Numbers match their spellings by value, so that 1e5, "1e+05" and "100000" are one level.
match_labels <- function(x, known) {
  if (is.factor(x)) {
    return(match_labels(levels(x), known)[x])
  }
  x <- plain_ids(x)
  if (is.numeric(x) == is.numeric(known)) {
    return(match(x, known))
  }
  found <- match(as_labels(x), as_labels(known))
  missed <- which(is.na(found))
  replace(
    found,
    missed,
    suppressWarnings(match(as.numeric(x[missed]), as.numeric(known), incomparables = NA))
  )
}

level_keys <- function(variables, values) {
  codes <- Map(match_labels, variables, values)
  key <- codes[[1]]
  for (j in seq_along(codes)[-1]) {
    key <- (key - 1) * length(values[[j]]) + codes[[j]]
  }
  key
}

# Each row's level, or NA if it is missing or new.
match_levels <- function(grouping, frame) {
  keys <- level_keys(frame[names(grouping$values)], grouping$values)
  if (is.null(grouping$keys)) keys else match(keys, grouping$keys)
}
