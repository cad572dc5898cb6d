# The kinds of density that vi_density() takes, each as a list:
#
#   evaluate         a pointer, or function(points, differentiate): each column's value and gradient
#   init             the first point
#   differentiable   and `thread_safe`
#   report           function(draws): the named draws to keep
#   mention_errors   function(), called after the fit
density_source <- function(log_density, init, gradient) {
  if (is.function(log_density)) {
    check_argument(
      is.null(gradient) || is.function(gradient),
      gradient,
      "a function or NULL",
      "gradient"
    )
    return(function_source(log_density, gradient, init, "an R function"))
  }
  check_argument(is.null(gradient), gradient, "NULL unless `log_density` is a function", "gradient")
  if (typeof(log_density) == "externalptr") {
    pointer_source(log_density, init)
  } else if (inherits(log_density, "stanfit")) {
    stan_source(log_density, init)
  } else if (
    is.list(log_density) && is.environment(log_density[["env"]]) && is.function(log_density$env$f)
  ) {
    tmb_source(log_density$env, init)
  } else {
    refuse(
      c(
        "{.arg log_density} must be a function, TMB object, stanfit or pointer, not {.cls {class(log_density)}}.",
        i = if (inherits(log_density, "stanmodel")) {
          "Give it its data first: {.code rstan::sampling(model, data, chains = 0)}."
        }
      ),
      "bad_argument"
    )
  }
}

check_init <- function(init, size = length(init)) {
  ok <- is.numeric(init) && length(init) > 0 && length(init) == size && all(is.finite(init))
  check_argument(
    ok,
    init,
    paste(c("a vector of", if (size > 0) size, "finite numbers"), collapse = " "),
    "init"
  )
  if (size > most_parameters) {
    refuse(
      "There are {big(size)} parameters, and the limit is {big(most_parameters)}.",
      "too_large"
    )
  }
  setNames(as.double(init), names(init))
}

new_source <- function(
  evaluate,
  init,
  description,
  differentiable,
  thread_safe = FALSE,
  mention_errors = function() NULL
) {
  names <- variable_names(init)
  report <- function(draws) `colnames<-`(draws, names)
  mget(c(
    "evaluate",
    "init",
    "description",
    "differentiable",
    "thread_safe",
    "report",
    "mention_errors"
  ))
}

function_source <- function(log_density, gradient, init, description) {
  init <- check_init(init)
  check_function(log_density, gradient, init)
  failure <- NULL
  evaluate <- function(points, differentiate) {
    rownames(points) <- names(init)
    results <- matrix(NaN, nrow(points) + 1, ncol(points))
    lane <- 0
    while (lane < ncol(points)) {
      tryCatch(error = function(error) failure <<- failure %||% conditionMessage(error), {
        while (lane < ncol(points)) {
          lane <- lane + 1
          x <- points[, lane]
          results[1, lane] <- log_density(x)
          if (differentiate && is.finite(results[1, lane])) results[-1, lane] <- gradient(x)
        }
      })
    }
    results
  }
  new_source(evaluate, init, description, !is.null(gradient), mention_errors = function() {
    if (!is.null(failure)) {
      cli::cli_inform(
        c(
          "The log density failed at some points, where it was taken to be zero.",
          i = "The first error was: {failure}"
        ),
        class = "elbo_density_errors"
      )
    }
  })
}

# Errors here are the user's to see. The gradient is compared with a central difference along one line.
check_function <- function(log_density, gradient, init) {
  value <- log_density(init)
  check_argument(
    is_number(value),
    value,
    "a function that returns one finite number at `init`",
    "log_density"
  )
  if (is.null(gradient)) {
    return()
  }
  slope <- gradient(init)
  ok <- is.numeric(slope) && length(slope) == length(init) && all(is.finite(slope))
  check_argument(
    ok,
    slope,
    sprintf("a function that returns %d finite numbers at `init`", length(init)),
    "gradient"
  )
  errors <- vapply(
    c(1e-4, 1e-6, 1e-8),
    function(size) {
      step <- size * pmax(abs(init), 1e-2) * (1.5 + sin(seq_along(init)))
      ends <- tryCatch(
        suppressWarnings(c(log_density(init + step), log_density(init - step))),
        error = function(error) c(NA, NA)
      )
      abs((ends[1] - ends[2]) / 2 - sum(slope * step)) /
        (sum(abs(slope * step)) + abs(sum(ends) - 2 * value) + 1e-12 * (1 + abs(value)))
    },
    0
  )
  if (isTRUE(all(errors[1:2] > 0.01)) && !isTRUE(errors[3] < 0.001)) {
    refuse(
      c(
        "{.arg gradient} does not match {.arg log_density} at {.arg init}.",
        i = "Check its signs, or leave it out."
      ),
      "bad_argument"
    )
  }
}

pointer_source <- function(pointer, init) {
  facts <- core_describe_pointer(pointer)
  if (is.null(facts)) {
    refuse("The pointer must come from {.fn elbo_make_density}, in this R session.", "bad_argument")
  }
  new_source(
    pointer,
    check_init(init, facts$size),
    "a compiled function",
    facts$has_gradient,
    facts$thread_safe
  )
}

# `f` is the negated joint log density, of the random effects too.
tmb_source <- function(object, init) {
  init <- setNames(
    check_init(init %||% object$par, length(object$par)),
    names(init) %||% names(object$par)
  )
  function_source(
    function(x) -object$f(x, order = 0),
    function(x) -c(object$f(x, order = 1)),
    init,
    "a TMB object"
  )
}

# Stan's own unconstrained parameters are fitted, and the draws are mapped back.
stan_source <- function(model, init) {
  rlang::check_installed("rstan")
  check_argument(is.null(init), init, "NULL for a Stan model", "init")
  size <- rstan::get_num_upars(model)
  instance <- model@.MISC$stan_fit_instance
  source <- function_source(
    function(x) instance$log_prob(x, TRUE, FALSE),
    function(x) c(instance$grad_log_prob(x, TRUE)),
    numeric(size),
    "a Stan model"
  )
  source$report <- function(draws) {
    first <- rstan::constrain_pars(model, draws[1, ])
    shapes <- lapply(first, function(x) list(size = dim(x)))
    names <- unlist(Map(element_names, names(first), shapes)[lengths(first) > 0], use.names = FALSE)
    values <- matrix(
      apply(draws, 1, instance$constrain_pars),
      nrow(draws),
      byrow = TRUE,
      dimnames = list(NULL, names)
    )
    # A program that serves several models leaves the quantities that this one lacks at NaN or infinity.
    values[, colSums(is.finite(values)) > 0, drop = FALSE]
  }
  source
}
