#' Find which columns matter
#'
#' Sparse Bayesian regression by mean-field coordinate ascent, for up to many more columns than rows. It
#' gives each column's chance of having an effect, and credible sets of correlated columns that each hold
#' one. The prior's scale and sparsity are learned, and columns are standardised for it. The fit is
#' deterministic, and is reliable if two starts agree on the bound.
#'
#' Give the data in one of three ways: `formula` and `data`; `x` and `y`; or `z`, `R` and `n`.
#'
#' @param formula A formula, such as `y ~ .`, whose right side gives the candidate columns.
#' @param data A data frame.
#' @param family A family object, function or name: `gaussian()` or `binomial()`.
#' @param x A numeric matrix or a `dgCMatrix` of candidate columns. Neither is copied.
#' @param y A vector: the response.
#' @param covariates What always stays in, beside the intercept: a one-sided formula in `data`, or with `x` a
#'   numeric matrix or data frame.
#' @param z,R,n Summary statistics: a numeric vector of each column's own z score, the matrix of the columns'
#'   correlations, and the number of rows. Effects are then in sds of the response and the column.
#' @param prior A string: `"single_effects"`, a sum of effects that each sit on one column (Wang, Sarkar,
#'   Carbonetto and Stephens, 2020), or `"spike_slab"`, which suits many effects. Its inclusion
#'   probabilities pick one of several correlated columns, so read its credible sets too.
#' @param effects A whole number: the most single effects.
#' @param level A number between 0 and 1: the probability in each credible set.
#' @param approx,divergence Strings: only `"meanfield"` and `"kl"` apply.
#' @param control A list made by [vi_control()].
#' @return A list of class `elbo_select` and `elbo_fit`. Its `log_evidence()` is the bound, which for a binary
#'   response is good to second order. See [inclusion()].
#' @examples
#' fit <- vi_select(mpg ~ ., mtcars, covariates = ~am)
#' fit
#' plot(fit)
#' @export
vi_select <- function(
  formula = NULL,
  data = NULL,
  family = gaussian(),
  x = NULL,
  y = NULL,
  covariates = NULL,
  z = NULL,
  R = NULL,
  n = NULL,
  prior = c("single_effects", "spike_slab"),
  effects = 10,
  level = 0.95,
  approx = "auto",
  divergence = "auto",
  control = vi_control()
) {
  method <- latent_method(approx, divergence, control, "vi_select", batches = FALSE)
  prior <- check_choice(prior, c("single_effects", "spike_slab"))
  method[c("effects", "level")] <- list(
    if (prior == "spike_slab") 0L else check_count(effects),
    check_probability(level)
  )
  family <- resolve_family(family)
  if (!paste(family, collapse = " ") %in% c("gaussian identity", "binomial logit")) {
    refuse(
      "{.fn vi_select} takes only {.fn gaussian} and {.fn binomial}, with their usual links.",
      "bad_family"
    )
  }
  if (is.matrix(formula) || inherits(formula, "Matrix")) {
    return(vi_select(
      NULL,
      NULL,
      family,
      formula,
      y %||% data,
      covariates,
      prior = prior,
      effects = effects,
      level = level,
      control = control
    ))
  }
  if (sum(!is.null(formula), !is.null(x), !is.null(z)) != 1) {
    refuse(
      "Give one of {.arg formula} and {.arg data}; {.arg x} and {.arg y}; or {.arg z}, {.arg R} and {.arg n}.",
      "bad_argument"
    )
  }
  engine <- engine_settings(control)
  fit <- list(
    format = 1L,
    call = slim_call(match.call()),
    family = family,
    prior = prior,
    method = method,
    control = control
  )
  result <- if (!is.null(z)) {
    select_from_summaries(z, R, n, covariates, method, engine)
  } else {
    rows <- if (is.null(x)) {
      formula_rows(as_two_sided_formula(formula, parent.frame()), data, covariates)
    } else {
      matrix_rows(x, y, covariates)
    }
    fit[names(rows$kept)] <- rows$kept
    select_from_rows(rows, family, method, engine)
  }
  fit <- structure(
    c(fit, selection_parts(result, prior)),
    class = c("elbo_select", "elbo_sampled", "elbo_fit")
  )
  if (
    length(fit$sets) == method$effects && method$effects %in% seq_len(length(fit$inclusion) - 1)
  ) {
    cli::cli_inform(
      "All {method$effects} effect{?s} found a use, so there may be more. Raise {.arg effects}.",
      class = "elbo_all_effects"
    )
  }
  warn_if_doubtful(fit)
}

select_from_rows <- function(rows, family, method, engine) {
  size <- nrow(rows$x)
  y <- read_response(
    structure(setNames(list(rows$y), rows$label), class = "data.frame", row.names = seq_len(size)),
    family,
    list()
  )
  binary <- family$family == "binomial"
  if (binary && any(y$weight != 1)) {
    refuse("{.var {rows$label}} must hold one binary outcome for each row.", "bad_data")
  }
  y <- y$y
  if (size < ncol(rows$covariates) + 3 || !(sd(y) > 0)) {
    refuse("{.var {rows$label}} must vary, over more rows than there are covariates.", "bad_data")
  }
  if (!is.finite(sd(y))) {
    refuse("{.var {rows$label}} is too large to compute with. Rescale it.", "bad_data")
  }
  fixed <- cbind(`(Intercept)` = 1, rows$covariates)
  basis <- whitening_basis(column_sums(list(fixed), rep(1, size), engine))
  mention_dropped(colnames(fixed)[-basis$kept])
  # Orthogonal columns with unit mean squares.
  to_original <- basis$to_original %*%
    diag(c(1, rep(sqrt(size / (size - 1)), length(basis$kept) - 1)), length(basis$kept))
  unit <- if (binary) 1 else sd(y)
  result <- tryCatch(
    core_select_data(
      rows$x,
      y / unit,
      fixed[, basis$kept, drop = FALSE] %*% to_original,
      binary,
      method,
      engine
    ),
    `std::domain_error` = function(error) {
      refuse("No candidate column varies, once the covariates are allowed for.", "bad_data")
    }
  )
  result$covariates <- lapply(result$covariates, function(x) {
    `rownames<-`(to_original %*% x, colnames(fixed)[basis$kept])
  })
  result$covariates$centre <- unit * result$covariates$centre
  c(
    result,
    list(
      names = colnames(rows$x),
      unit = unit,
      size = size,
      estimated = !binary,
      log_constant = -size * log(unit),
      rows = rows
    )
  )
}

select_from_summaries <- function(z, R, n, covariates, method, engine) {
  check_argument(
    is.null(covariates),
    class(covariates),
    "NULL with summary statistics",
    "covariates"
  )
  check_argument(
    is.numeric(z) && length(z) > 0 && all(is.finite(z)),
    z,
    "a vector of finite z scores",
    "z"
  )
  check_argument(is_number(n) && n > 3, n, "the number of rows", "n")
  R <- as.matrix(numeric_matrix(R %||% NA, "R"))
  ok <- all(dim(R) == length(z)) &&
    all(abs(diag(R) - 1) < 1e-4) &&
    all(abs(R[1, ] - R[, 1]) < 1e-4) &&
    max(abs(range(R))) < 1 + 1e-4
  check_argument(ok, dim(R), sprintf("a %d by %d correlation matrix", length(z), length(z)), "R")
  c(
    core_select_summaries(z, R, n, method, engine),
    list(
      names = names(z) %||% colnames(R),
      scales = rep(1, length(z)),
      unit = 1,
      size = n,
      estimated = FALSE,
      log_constant = 0
    )
  )
}
