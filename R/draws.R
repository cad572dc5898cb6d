# Every fit stores a weighted sample in `posterior`, and has these methods. Draws, summaries and plots
# are written once on top of them.

# Equally weighted draws from the stored sample, in a form that the next methods take.
resample <- function(fit, ndraws) UseMethod("resample")

# The named parameters for each draw of a sample, or of `posterior` itself, in rows.
parameter_draws <- function(fit, sample) UseMethod("parameter_draws")

# The names of the many local quantities, such as group effects, and draws of some of them.
local_names <- function(fit) UseMethod("local_names")
local_draws <- function(fit, sample, which) UseMethod("local_draws")

# Which `table` of a summary and which `panel` of a plot each variable belongs in.
parameter_groups <- function(fit, names) UseMethod("parameter_groups")

# The `size` and `labels` of each array whose elements are named by labels.
labelled_shapes <- function(fit) UseMethod("labelled_shapes")

# Names such as "mu", "a[north]" and "z[2,1]".
element_names <- function(name, shape) {
  if (is.null(shape$size)) {
    return(name)
  }
  labels <- lapply(seq_along(shape$size), function(k) shape$labels[[k]] %||% seq_len(shape$size[k]))
  sprintf(
    "%s[%s]",
    name,
    Reduce(function(rows, columns) outer(rows, columns, paste, sep = ","), labels)
  )
}

# Picks at even steps through the weights, in random order.
systematic_picks <- function(weights, ndraws) {
  edges <- cumsum(weights)
  findInterval((sample.int(ndraws) - runif(1)) / ndraws * edges[length(edges)], edges) + 1
}

# Until `frame` returns, draws are the same in every call, and the user's random stream is untouched.
local_fixed_seed <- function(frame = parent.frame()) withr::local_seed(1, .local_envir = frame)

draws_matrix <- function(fit, ndraws, variable) {
  check_argument(
    is.null(variable) || is.character(variable),
    variable,
    "a character vector",
    "variable"
  )
  sample <- resample(fit, check_count(ndraws))
  globals <- parameter_draws(fit, sample)
  names <- colnames(globals)
  if (is.null(variable) || !all(variable %in% names)) {
    names <- c(names, local_names(fit))
  }
  wanted <- if (is.null(variable)) seq_along(names) else match_variables(variable, names)
  local <- wanted > ncol(globals)
  draws <- cbind(
    globals[, wanted[!local], drop = FALSE],
    local_draws(fit, sample, wanted[local] - ncol(globals))
  )
  if (is.unsorted(local)) {
    draws <- draws[, order(order(local)), drop = FALSE]
  }
  colnames(draws) <- names[wanted]
  draws
}

# A name without brackets, such as "r_herd", stands for all of its elements.
match_variables <- function(variable, names) {
  found <- as.list(match(variable, names))
  for (j in which(is.na(found))) {
    found[[j]] <- which(startsWith(names, paste0(variable[j], "[")))
  }
  unknown <- variable[lengths(found) == 0]
  if (length(unknown)) {
    refuse(
      c(
        "The fit has no variable{?s} {.val {unknown}}.",
        i = "Its first are {.val {names[seq_len(min(6, length(names)))]}}."
      ),
      "unknown_variable"
    )
  }
  unique(unlist(found))
}

#' Posterior draws
#'
#' Methods for the generics of the posterior package. Draws are made on demand, only for the
#' variables asked for, and follow [set.seed()]. They do not come from a Markov chain, so R-hat and
#' effective sample sizes say nothing about the fit: see [vi_diagnostics()] instead.
#'
#' Variables are named as brms names them: `b_Intercept`, `b_<column>`, `b_Intercept[k]` for
#' thresholds, `sd_<group>__<term>`, `cor_<group>__<term>__<term>`, `r_<group>[<level>,<term>]`,
#' `bs_<smooth>_<k>`, `sds_<smooth>_<k>`, and family parameters such as `sigma`. In a categorical fit, the
#' category comes before the column or term, as in `b_<category>_<column>`.
#'
#' @param x A fit of class `elbo_fit`.
#' @param ndraws A whole number: how many draws to make.
#' @param variable A character vector of variable names, or `NULL` for all. A name without brackets,
#'   such as `"r_herd"`, stands for all of its elements.
#' @param ... Not used.
#' @return A `draws` object of the format that the generic names. `variables()` returns the names, and
#'   `ndraws()` the default number of draws. `as.array()` has one chain, for bayesplot.
#' @examplesIf requireNamespace("posterior", quietly = TRUE)
#' fit <- vi_glm(weight ~ Time + (1 | Chick), ChickWeight)
#' posterior::as_draws_df(fit, variable = c("b_Time", "sigma"))
#' @exportS3Method posterior::as_draws
as_draws.elbo_fit <- function(x, ndraws = 4000, variable = NULL, ...) {
  check_no_dots(...)
  posterior::as_draws_matrix(draws_matrix(x, ndraws, variable))
}

#' @rdname as_draws.elbo_fit
#' @exportS3Method posterior::as_draws_matrix
as_draws_matrix.elbo_fit <- as_draws.elbo_fit

#' @rdname as_draws.elbo_fit
#' @exportS3Method posterior::as_draws_df
as_draws_df.elbo_fit <- function(x, ...) posterior::as_draws_df(as_draws.elbo_fit(x, ...))

#' @rdname as_draws.elbo_fit
#' @exportS3Method posterior::as_draws_array
as_draws_array.elbo_fit <- function(x, ...) posterior::as_draws_array(as_draws.elbo_fit(x, ...))

#' @rdname as_draws.elbo_fit
#' @exportS3Method posterior::as_draws_list
as_draws_list.elbo_fit <- function(x, ...) posterior::as_draws_list(as_draws.elbo_fit(x, ...))

#' @rdname as_draws.elbo_fit
#' @exportS3Method posterior::as_draws_rvars
as_draws_rvars.elbo_fit <- function(x, ...) {
  draws <- unclass(as_draws.elbo_fit(x, ...))
  # Labels can't be parsed back from the names: a numeric one would be read as a position.
  arrays <- list()
  shapes <- labelled_shapes(x)
  for (name in names(shapes)) {
    own <- match(element_names(name, shapes[[name]]), colnames(draws))
    if (!anyNA(own)) {
      arrays[[name]] <- posterior::rvar(array(
        draws[, own],
        c(nrow(draws), shapes[[name]]$size),
        c(list(NULL), shapes[[name]]$labels)
      ))
    } else {
      arrays[colnames(draws)[na.omit(own)]] <- lapply(na.omit(own), function(j) {
        posterior::rvar(unname(draws[, j]))
      })
    }
    draws <- draws[, setdiff(seq_len(ncol(draws)), own), drop = FALSE]
  }
  posterior::as_draws_rvars(c(
    if (ncol(draws)) as.list(posterior::as_draws_rvars(posterior::as_draws_matrix(draws))),
    arrays
  ))
}

#' @rdname as_draws.elbo_fit
#' @exportS3Method posterior::variables
variables.elbo_fit <- function(x, ...) c(colnames(parameter_draws(x, x$posterior)), local_names(x))

#' @rdname as_draws.elbo_fit
#' @exportS3Method posterior::ndraws
ndraws.elbo_fit <- function(x) 4000L

#' @rdname as_draws.elbo_fit
#' @export
as.matrix.elbo_fit <- function(x, ndraws = 4000, variable = NULL, ...) {
  draws_matrix(x, ndraws, variable)
}

#' @rdname as_draws.elbo_fit
#' @export
as.array.elbo_fit <- function(x, ...) {
  draws <- as.matrix(x, ...)
  array(
    draws,
    c(nrow(draws), 1, ncol(draws)),
    list(iteration = NULL, chain = NULL, variable = colnames(draws))
  )
}

#' @export
as.data.frame.elbo_fit <- function(x, row.names = NULL, optional = FALSE, ...) {
  as.data.frame(as.matrix(x, ...))
}
