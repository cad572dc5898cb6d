# An *outline* stands in for rows that are never all in memory. Its `sample` is a few of them, which show
# every level of each factor. Its `members` hold only the grouping variables, for rows that show every group
# and how the groups nest. Both are columns of the source, not yet transformed, so that the model frame of
# the joined outlines orders its levels as that of all the rows would.

model_names <- function(given) {
  unlist(lapply(c(model_variables(given$parsed), given$extras, given$subset), all.vars))
}

# The model `frame` of a batch's usable rows, and their `outline`. NULL if there are none.
read_batch <- function(given, batch) {
  batch[] <- lapply(batch, function(x) {
    if (inherits(x, "integer64")) suppressWarnings(as.double(x)) else x
  })
  grouping_columns <- intersect(names(batch), unlist(lapply(group_variables(given), all.vars)))
  for (name in names(Filter(is.double, batch[grouping_columns]))) {
    if (any(abs(unclass(batch[[name]])) >= 2^53, na.rm = TRUE)) {
      refuse(
        c("{.var {name}} has ids too large for R's numbers to tell apart.", i = "Cast it to text."),
        "bad_data"
      )
    }
  }
  check_row_wise(given, batch)
  extras <- c(given$extras, subset = given$subset)
  frame <- build_frame(given$parsed, batch, extras, given$na_action, allow_empty = TRUE)
  weights <- frame[["(weights)"]] %||% 1
  if (is.matrix(frame[[1]]) && is.numeric(frame[[1]])) {
    weights <- weights * (rowSums(frame[[1]] != 0) > 0)
  }
  if (any(weights == 0)) {
    frame <- frame[weights != 0, , drop = FALSE]
  }
  if (nrow(frame) == 0) {
    return(NULL)
  }
  source_rows <- function(rows) match(attr(frame, "row.names")[rows], attr(batch, "row.names"))
  list(
    frame = frame,
    outline = list(
      sample = batch[source_rows(sample_rows(given, frame)), , drop = FALSE],
      members = batch[source_rows(member_rows(given, frame)), grouping_columns, drop = FALSE]
    )
  )
}

group_variables <- function(given) unique(unlist(lapply(given$parsed$bars, `[[`, "variables")))

member_frame <- function(given, members) {
  terms <- one_sided_terms(sum_of(group_variables(given)), environment(given$formula))
  model.frame(terms, members)
}

sample_rows <- function(given, frame) {
  effects <- lapply(given$parsed$bars, function(bar) term_variables(bar$effects))
  names <- vapply(c(term_variables(given$parsed$fixed), unlist(effects)), variable_name, "")
  discrete <- vapply(frame[names], function(x) !is.numeric(unclass(x)) || is.factor(x), NA)
  discrete[1] <- discrete[1] || !is.null(family_rules(given$family)$probabilities)
  firsts <- lapply(frame[names[discrete]], function(x) {
    head(which(!duplicated(x)), most_globals + 2)
  })
  sort(unique(c(spread_rows(nrow(frame), 32), unlist(firsts, use.names = FALSE))))
}

# The first row of each group, and for each factor that does not nest in another, a row that shows it.
member_rows <- function(given, frame) {
  firsts <- lapply(given$parsed$bars, function(bar) {
    variables <- frame[vapply(bar$variables, variable_name, "")]
    keys <- level_keys(variables, lapply(variables, function(x) unique(plain_ids(x))))
    match(keys, keys)
  })
  rows <- lapply(firsts, function(child) {
    c(unique(child), vapply(firsts, function(parent) which.max(parent[child] != parent), 0L))
  })
  sort(unique(as.integer(unlist(rows))))
}

# Outlines are joined whenever the new ones are as large as the old, which keeps the work linear.
add_outline <- function(outlines, outline, given) {
  outlines <- c(outlines, list(outline))
  sizes <- vapply(outlines, function(each) nrow(each$members) + nrow(each$sample), 0)
  if (sum(sizes) > 2 * sizes[1] + batch_rows) list(join_outlines(outlines, given)) else outlines
}

join_outlines <- function(outlines, given) {
  for (part in c("sample", "members")) {
    check_same_types(lapply(outlines, `[[`, part))
  }
  join <- function(part) do.call(rbind, c(lapply(outlines, `[[`, part), make.row.names = FALSE))
  sample <- join("sample")
  # A term such as x - mean(x) shows itself here if x is constant in each batch.
  check_row_wise(given, sample)
  frame <- build_frame(given$parsed, sample, given$extras, NULL)
  members <- join("members")
  if (length(given$parsed$bars)) {
    members <- members[member_rows(given, member_frame(given, members)), , drop = FALSE]
  }
  list(sample = sample[sample_rows(given, frame), , drop = FALSE], members = members)
}

check_same_types <- function(frames) {
  for (name in names(frames[[1]])) {
    columns <- lapply(frames, `[[`, name)
    is_text <- function(x) is.character(x) || is.factor(x)
    if (any(vapply(columns, is_text, NA)) && any(vapply(columns, is.numeric, NA))) {
      refuse(
        "{.var {name}} holds numbers in some batches or shards, and text in others.",
        "bad_data"
      )
    }
  }
}

# A batch can be read on its own only if each term gives a row the same value whatever the other rows are.
check_row_wise <- function(given, batch) {
  env <- environment(given$formula)
  expressions <- c(model_variables(given$parsed), given$extras, given$subset)
  for (expression in if (nrow(batch) > 1) Filter(Negate(is.name), expressions)) {
    at <- function(data) {
      tryCatch(suppressWarnings(eval(expression, data, env)), error = function(e) NULL)
    }
    whole <- at(batch)
    # If it fails on the whole batch, the model frame will say why.
    if (is.null(whole)) {
      next
    }
    plain <- function(x) if (is.factor(x)) as.character(x) else as.vector(unclass(x))
    used <- batch[intersect(names(batch), all.vars(expression))]
    agrees <- function(rows) {
      alone <- at(used[rows, , drop = FALSE])
      isTRUE(all.equal(plain(alone), plain(block_rows(list(whole), rows)[[1]]), tolerance = 1e-10))
    }
    first <- if (is.character(whole)) factor(whole) else whole
    first <- xtfrm(if (is.matrix(first)) first[, 1] else first)
    gaps <- lapply(used, function(x) head(which(is.na(x)), 1))
    halves <- split(seq_len(nrow(batch)), seq_len(nrow(batch)) > nrow(batch) / 2)
    parts <- c(halves, which.min(first), which.max(first), nrow(batch), unlist(gaps))
    if (NROW(whole) != nrow(batch) || !all(vapply(parts, agrees, NA))) {
      refuse(
        c(
          "{.code {deparse1(expression)}} depends on more than one row, so it can't be computed in batches or shards.",
          i = "Make it a column, or give it fixed constants.",
          i = "For example, write {.code poly(x, 2, raw = TRUE)}, {.code scale(x, 10, 2)} or {.code factor(f, levels)}."
        ),
        "not_row_wise"
      )
    }
  }
}
