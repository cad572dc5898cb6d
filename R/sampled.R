# A fit of class "elbo_sampled" holds weighted `draws` of its variables in rows, and a `description`.

#' @export
resample.elbo_sampled <- function(fit, ndraws) {
  list(picked = systematic_picks(fit$posterior$weights, ndraws))
}

#' @export
parameter_draws.elbo_sampled <- function(fit, sample) {
  draws <- fit$posterior$draws
  if (is.null(sample$picked)) draws else draws[sample$picked, , drop = FALSE]
}

#' @export
local_names.elbo_sampled <- function(fit) character()

#' @export
local_draws.elbo_sampled <- function(fit, sample, which) NULL

#' @export
labelled_shapes.elbo_sampled <- function(fit) {
  Filter(function(shape) !is.null(shape$labels), fit$shapes)
}

#' @export
parameter_groups.elbo_sampled <- function(fit, names) {
  arrays <- sub("\\[.*", "", names)
  list(table = ifelse(arrays %in% fit$keep, "Defined quantities", "Parameters"), panel = arrays)
}

#' @export
describe.elbo_sampled <- function(fit) fit$description

evenly_weighted <- function(draws) list(draws = draws, weights = rep(1 / nrow(draws), nrow(draws)))

# Binds matrices of draws, each of which holds the array that `shapes` describes under its name.
named_draws <- function(arrays, shapes) {
  `colnames<-`(
    do.call(cbind, unname(arrays[names(shapes)])),
    unlist(Map(element_names, names(shapes), shapes), use.names = FALSE)
  )
}

# A named vector with a value for each variable, as a list of arrays.
as_arrays <- function(fit, values) {
  Map(
    function(name, shape) array(values[element_names(name, shape)], shape$size, shape$labels),
    names(fit$shapes),
    fit$shapes
  )
}

labelled <- function(...) list(size = lengths(list(...)), labels = lapply(list(...), as.character))

# The engines for latent structure each have one method, whose q is their `own`.
latent_method <- function(approx, divergence, control, caller, own = "meanfield", batches = TRUE) {
  check_choice(approx, c("auto", own), "approx")
  if (!identical(divergence, 1)) {
    check_choice(divergence, c("auto", "kl"), "divergence")
  }
  refuse_blackbox_settings(
    if (batches) {
      replace(check_control(control), "batch_size", list(NULL))
    } else {
      check_control(control)
    },
    caller
  )
  list(
    approx = own[1],
    max_iter = control$max_iter,
    tolerance = control$tolerance,
    batch_size = control$batch_size %||% 0L
  )
}

# A call made by do.call() holds the data themselves, which a fit should not keep twice.
slim_call <- function(call) {
  call[vapply(
    call,
    function(x) !is.language(x) && !(is.atomic(x) && length(x) <= 10),
    NA
  )] <- list(quote(.))
  as.call(lapply(call, function(x) if (inherits(x, "formula")) `attributes<-`(x, NULL) else x))
}
