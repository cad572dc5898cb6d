# A *recipe* makes the same model matrix from the fitted rows and from new ones. The matrix comes as
# *blocks*, a list of double vectors and matrices, so that plain numeric columns are never copied.

make_recipe <- function(terms, frame, contrasts = NULL) {
  terms <- with_predvars(delete.response(terms), frame)
  variables <- frame[names(attr(terms, "dataClasses"))]
  coded <- vapply(variables, function(values) is.factor(values) || is.character(values), NA)
  levels <- lapply(variables[coded], function(values) levels(as.factor(values)))
  for (name in names(levels)[lengths(levels) < 2]) {
    refuse(
      "{.var {name}} has only the value {.val {levels[[name]]}}, so it can't be a predictor.",
      "bad_data"
    )
  }
  recipe <- list(
    terms = terms,
    levels = levels,
    contrasts = contrasts[names(contrasts) %in% names(variables)]
  )
  # One row is enough to learn the columns, and to fix the contrasts that are now in force.
  example <- coded_matrix(recipe, frame[1, , drop = FALSE])
  recipe$contrasts <- attr(example, "contrasts")
  recipe$names <- colnames(example)
  recipe$labels <- c("1", labels(terms))[attr(example, "assign") + 1]
  recipe$plain <- all(attr(terms, "dataClasses") == "numeric") && all(attr(terms, "order") == 1)
  recipe
}

coded_matrix <- function(recipe, frame) {
  frame <- frame[names(attr(recipe$terms, "dataClasses"))]
  for (name in names(recipe$levels)) {
    frame[[name]] <- with_levels(frame[[name]], recipe$levels[[name]], name)
  }
  attr(frame, "terms") <- recipe$terms
  model.matrix(recipe$terms, frame, contrasts.arg = if (length(recipe$contrasts)) recipe$contrasts)
}

with_levels <- function(values, levels, name) {
  if (identical(levels(values), levels)) {
    return(values)
  }
  coded <- structure(match_labels(values, levels), levels = levels, class = "factor")
  unseen <- unique(as_labels(values)[is.na(coded) & !is.na(values)])
  if (length(unseen)) {
    refuse(
      "{.var {name}} has {cli::qty(unseen)}{?a level/levels} that the fit has not seen: {.val {unseen}}.",
      "new_level"
    )
  }
  coded
}

column_blocks <- function(recipe, frame) {
  if (!recipe$plain) {
    return(list(coded_matrix(recipe, frame)))
  }
  factors <- attr(recipe$terms, "factors")
  used <- if (length(factors)) row(factors)[factors > 0]
  names <- names(attr(recipe$terms, "dataClasses"))[used]
  c(
    if (attr(recipe$terms, "intercept")) list(attr(frame, "ones") %||% rep(1, nrow(frame))),
    lapply(unname(frame[names]), as.double)
  )
}

# The frame of a recipe's variables in new data, with its missing values left in.
new_frame <- function(terms, newdata) {
  for (variable in term_variables(terms)) {
    if (
      reaches_outside(variable, newdata) &&
        NROW(try(eval(variable, newdata, environment(terms)), TRUE)) > 1
    ) {
      refuse(
        c(
          "{.code {deparse1(variable)}} can't be evaluated in {.arg newdata}.",
          i = "Refit with plain column names, and a {.arg data} argument."
        ),
        "unknown_column"
      )
    }
  }
  frame <- naming_unknowns(
    model.frame(terms, newdata, na.action = na.pass),
    term_variables(terms),
    newdata,
    environment(terms),
    "newdata"
  )
  if (nrow(frame) != nrow(newdata)) {
    refuse(
      "{.arg newdata} has no column{?s} {.var {setdiff(all.vars(terms), names(newdata))}}.",
      "unknown_column"
    )
  }
  check_finite(frame)
  frame
}

# Factors may come as anything that spells their levels. Other variables must keep their type.
conform <- function(frame, recipe) {
  classes <- attr(recipe$terms, "dataClasses")
  for (name in setdiff(names(classes), names(recipe$levels))) {
    wanted <- sub("nmatrix.1$", "numeric", classes[[name]])
    given <- sub("nmatrix.1$", "numeric", variable_class(frame[[name]]))
    if (given == "logical" && all(is.na(frame[[name]])) && wanted == "numeric") {
      frame[[name]] <- as.double(frame[[name]])
    } else if (given != wanted) {
      refuse("{.var {name}} was {wanted} in the fit, but is {given} in {.arg newdata}.", "bad_data")
    }
  }
  frame
}

block_rows <- function(blocks, rows) {
  lapply(blocks, function(block) if (is.matrix(block)) block[rows, , drop = FALSE] else block[rows])
}

bind_blocks <- function(blocks, rows) matrix(as.double(unlist(blocks, use.names = FALSE)), rows)

# The model matrix times a vector, without binding the blocks.
times_blocks <- function(blocks, coefficients) {
  total <- 0
  at <- 0
  for (block in blocks) {
    own <- coefficients[at + seq_len(NCOL(block))]
    total <- total + if (is.matrix(block)) as.vector(block %*% own) else block * own
    at <- at + NCOL(block)
  }
  total
}
