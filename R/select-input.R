# Reads a selection's candidate columns, covariates and response, from a formula or from matrices.

formula_rows <- function(formula, data, covariates) {
  check_argument(
    is.null(covariates) || rlang::is_formula(covariates, lhs = FALSE),
    class(covariates),
    "a one-sided formula",
    "covariates"
  )
  kept <- terms(covariates %||% `environment<-`(~1, environment(formula)))
  parsed <- parse_formula(
    `[[<-`(
      formula,
      3,
      Reduce(function(a, b) call("-", a, str2lang(b)), labels(kept), formula[[3]])
    ),
    data
  )
  if (
    length(c(parsed$bars, parsed$smooths, attr(parsed$fixed, "offset"), attr(kept, "offset"))) ||
      !length(labels(parsed$fixed))
  ) {
    refuse(
      "{.fn vi_select} takes one or more plain terms, with no group terms, smooths or offsets.",
      "bad_formula"
    )
  }
  frame <- build_frame(
    list(fixed = parsed$fixed, smooths = list(list(variables = term_variables(kept)))),
    data,
    list(),
    getOption("na.action")
  )
  env <- slim_environment(
    setdiff(all.names(attr(frame, "terms")), names(data)),
    environment(formula)
  )
  recipes <- lapply(list(x = parsed$fixed, covariates = kept), function(terms) {
    make_recipe(structure(terms, intercept = 1L, .Environment = env), frame)
  })
  c(
    recipe_rows(recipes, function(recipe) frame),
    list(
      y = frame[[1]],
      label = names(frame)[1],
      kept = list(recipes = recipes, na.action = attr(frame, "na.action"))
    )
  )
}

# Each recipe's columns, less the intercept.
recipe_rows <- function(recipes, frame_of) {
  lapply(recipes, function(recipe) {
    frame <- frame_of(recipe)
    `colnames<-`(bind_blocks(column_blocks(recipe, frame), nrow(frame)), recipe$names)[,
      -1,
      drop = FALSE
    ]
  })
}

numeric_matrix <- function(x, name) {
  if (is.data.frame(x) || is.null(dim(x))) {
    x <- as.matrix(x)
  }
  if (inherits(x, "Matrix") && !inherits(x, "dgCMatrix")) {
    x <- methods::as(methods::as(methods::as(x, "dMatrix"), "generalMatrix"), "CsparseMatrix")
  }
  check_argument(
    isS4(x) || is.numeric(x) || is.logical(x),
    class(x[1]),
    "a matrix of numbers",
    name
  )
  if (!isS4(x) && !is.double(x)) {
    storage.mode(x) <- "double"
  }
  if (!core_all_finite(if (isS4(x)) x@x else x)) {
    column <- if (isS4(x)) {
      findInterval(which(!is.finite(x@x))[1] - 1, x@p)
    } else {
      (which(!is.finite(x))[1] - 1) %/% nrow(x) + 1
    }
    refuse(
      "Column {.var {colnames(x)[column] %||% column}} of {.arg {name}} has a missing or infinite value.",
      "bad_data"
    )
  }
  x
}

matrix_rows <- function(x, y, covariates) {
  x <- numeric_matrix(x, "x")
  covariates <- if (is.null(covariates)) {
    matrix(0, nrow(x), 0)
  } else {
    as.matrix(numeric_matrix(covariates, "covariates"))
  }
  if (NROW(y) != nrow(x) || nrow(covariates) != nrow(x) || ncol(x) == 0) {
    refuse(
      "{.arg y} and any {.arg covariates} must have the {nrow(x)} rows of {.arg x}, which must have columns.",
      "bad_data"
    )
  }
  check_values(y, is.na(y) | is.infinite(y), "y", "no missing or infinite values", function() {
    seq_len(NROW(y))
  })
  colnames(covariates) <- colnames(covariates) %||%
    sprintf("covariate%d", seq_len(ncol(covariates)))
  list(x = x, covariates = covariates, y = y, label = "y", kept = list())
}
