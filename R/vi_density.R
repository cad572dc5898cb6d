#' Fit a log density that other code computes
#'
#' Black-box variational inference, as in [vi_blackbox()], for a posterior that is given by its log
#' density up to a constant.
#'
#' @param log_density One of:
#'   * A function of a numeric vector, named as `init` is, that returns one number. An error or a `NaN`
#'     counts as a density of zero.
#'   * A TMB object, from `TMB::MakeADFun()`. Its random effects are fitted with the rest, not integrated
#'     out.
#'   * A `stanfit` from rstan, such as `rstan::sampling(model, data, chains = 0)` makes in this session.
#'   * An external pointer made by `elbo_make_density()`. The header `<elbo/density.h>` describes it, and
#'     other packages reach that with `LinkingTo: elbo`.
#' @param init A numeric vector: a point where the density is positive, whose names name the draws. A
#'   TMB object and a Stan model bring their own.
#' @param gradient A function that returns the gradient of a `log_density` function, or `NULL`. Without
#'   one the fit takes finite differences, or with `vi_control(estimator = "score")` the score function.
#' @param lower,upper Numeric vectors of bounds: one for all variables, one for each, or named for some.
#' @inheritParams vi_blackbox
#' @return A list of class `elbo_blackbox` and `elbo_fit`. It does not hold the density.
#' @examples
#' log_density <- function(x) sum(dgamma(precip, x[["shape"]], x[["rate"]], log = TRUE))
#' vi_density(log_density, init = c(shape = 1, rate = 1), lower = 0)
#' @export
vi_density <- function(
  log_density,
  init = NULL,
  gradient = NULL,
  lower = -Inf,
  upper = Inf,
  approx = "auto",
  divergence = "auto",
  control = vi_control()
) {
  method <- blackbox_method(approx, divergence, control)
  if (method$batch_size > 0) {
    refuse(
      "{.arg batch_size} needs rows to subsample, so it works only in {.fn vi_blackbox}.",
      "bad_argument"
    )
  }
  # A density is often infinite on its bounds, which is the lesser news.
  if (is.function(log_density)) {
    read_bounds(check_init(init), lower, upper)
  }
  source <- density_source(log_density, init, gradient)
  ends <- read_bounds(source$init, lower, upper)
  engine <- engine_settings(control)
  if (!source$thread_safe) {
    engine$threads <- 1L
  }

  size <- length(source$init)
  graph <- core_new_graph()
  map <- constrain_each(core_inputs(graph, size), ends$lower, ends$upper)
  outputs <- joined(list(map$value, total(map$log_slope)))
  fit <- list(
    format = 1L,
    call = slim_call(match.call()),
    control = control,
    description = c(Density = source$description, Parameters = big(size))
  )
  fit <- fit_blackbox(
    structure(fit, class = c("elbo_blackbox", "elbo_sampled", "elbo_fit")),
    method,
    function(method) {
      method <- method_for(method, c(continuous = size, discrete = 0))
      result <- suppressWarnings(core_fit_foreign(
        source$evaluate,
        source$differentiable,
        outputs,
        unconstrained(source$init, ends),
        method,
        engine
      ))
      c(
        result,
        list(
          draws = source$report(core_evaluate(graph, map$value, result$inputs, numeric(), engine)),
          method = method
        )
      )
    }
  )
  source$mention_errors()
  fit
}

read_bounds <- function(init, lower, upper) {
  each <- function(bound, default, name) {
    named <- rlang::is_named(bound) && all(names(bound) %in% names(init))
    ok <- is.numeric(bound) &&
      !anyNA(bound) &&
      (named || (is.null(names(bound)) && length(bound) %in% c(1, length(init))))
    check_argument(
      ok,
      bound,
      "one number, one for each variable, or numbers named as in `init`",
      name
    )
    if (named) {
      unname(ifelse(names(init) %in% names(bound), bound[names(init)], default))
    } else {
      rep_len(bound, length(init))
    }
  }
  ends <- list(lower = each(lower, -Inf, "lower"), upper = each(upper, Inf, "upper"))
  outside <- variable_names(init)[init <= ends$lower | init >= ends$upper]
  if (length(outside)) {
    refuse(
      "{.arg init} must be strictly between the bounds, and is not for {.var {outside}}.",
      "bad_argument"
    )
  }
  ends
}

# Elements that share a name are numbered, and those with none are called x.
variable_names <- function(init) {
  names <- replace(rlang::names2(init), rlang::names2(init) == "", "x")
  shared <- names %in% names[duplicated(names)]
  replace(
    names,
    shared,
    sprintf("%s[%d]", names, ave(seq_along(names), names, FUN = seq_along))[shared]
  )
}
