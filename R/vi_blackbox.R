#' Fit a model written as a block of formulas
#'
#' Fits any model in the [model language][elbo_language] by black-box variational inference, with
#' nothing to compile or tune. The default fit is checked against the exact posterior and corrected, and
#' warns when it can't be trusted. It follows [set.seed()].
#'
#' @param model A braced block of statements, a quoted one, or a list of formulas.
#' @param data A named list or a data frame. Variables are never taken from the workspace.
#' @param keep A character vector of names defined with `<-`, to add to the draws.
#' @param approx A string that names the family of q: `"auto"`, `"meanfield"`, `"lowrank"` (a diagonal
#'   and eight directions), `"fullrank"` (up to 300 parameters) or `"flow"` (up to 50).
#' @param divergence A string or number: `"auto"` or `"kl"` for KL(q||p), `"forward"` for KL(p||q), or
#'   Renyi's alpha, where 1 is the first of those and 0 the second.
#' @param control A list made by [vi_control()], which also chooses the gradient estimator and optimiser.
#'
#' @section How it fits:
#' 1. Searches from many points find the modes, and a q is fitted to each.
#' 2. Importance weights check q and correct it.
#' 3. If they fail, as they do in many dimensions, draws of q are carried to the posterior by Hamiltonian
#'    moves. If those fail too, `approx = "auto"` enriches q to a flow and tries both again.
#'
#' Hierarchical effects are given coordinates that suit their data, so centred and non-centred spellings
#' give the same answer. `vi_control(correct = FALSE)` returns q itself, in the parameters as written,
#' and warns if it differs from the default fit.
#'
#' No search can promise to find a narrow mode that is far from every other. A posterior with over 12
#' modes, such as a mixture with exchangeable components, gets a warning: use `ordered = TRUE`.
#'
#' @return A list of class `elbo_model`, `elbo_blackbox` and `elbo_fit`. It holds plain data, so
#'   [saveRDS()] keeps it whole.
#' @seealso [elbo_language], [posterior_predict()], [summary.elbo_fit()] and [vi_diagnostics()].
#' @examples
#' fit <- vi_blackbox(
#'   {
#'     top ~ normal(200, 50)
#'     half ~ lognormal(-3, 1)
#'     sigma ~ exponential(0.1)
#'     rate ~ normal(top * conc / (half + conc), sigma)
#'   },
#'   data = subset(Puromycin, state == "treated")
#' )
#' summary(fit)
#' @export
vi_blackbox <- function(
  model,
  data = list(),
  keep = character(),
  approx = "auto",
  divergence = "auto",
  control = vi_control()
) {
  exprs <- model_expressions(substitute(model), model)
  method <- blackbox_method(approx, divergence, control)
  offered <- names(data)
  data <- model_data(data, exprs)
  env <- slim_environment(
    setdiff(unlist(lapply(exprs, all.names)), names(data)),
    parent.frame(),
    functions_only = TRUE
  )
  parsed <- read_model(exprs, names(data), parent.frame())
  keep <- setdiff(keep, parsed$parameters)
  check_argument(
    is.null(keep) || all(keep %in% parsed$defined),
    keep,
    "names that the model defines with `<-`",
    "keep"
  )
  engine <- engine_settings(control)
  tracer <- trace_model(parsed, data, env, adaptive = method$correct)
  warn_if_unobserved(parsed, tracer, setdiff(offered, names(data)))
  shapes <- tracer$shapes[parsed$parameters]
  fit <- list(
    format = 1L,
    call = slim_call(match.call()),
    model = exprs,
    data = data,
    env = env,
    keep = keep,
    shapes = shapes,
    control = control,
    description = describe_model(parsed, shapes, tracer$any_observed)
  )
  fit_blackbox(
    structure(fit, class = c("elbo_model", "elbo_blackbox", "elbo_sampled", "elbo_fit")),
    method,
    adaptive = core_has_effects(tracer$graph),
    function(method) {
      adaptive <- method$correct && is.null(method$as_written)
      own <- if (adaptive == tracer$adaptive) tracer else trace_model(parsed, data, env, adaptive)
      method <- method_for(method, own$inputs)
      result <- core_fit_model(own$graph, method, engine)
      outputs <- mget(c(parsed$parameters, keep), own$values)
      draws <- core_evaluate(own$graph, joined(outputs), result$inputs, result$settings, engine)
      colnames(draws) <- unlist(
        Map(element_names, names(outputs), c(shapes, lapply(outputs[keep], shape_of))),
        use.names = FALSE
      )
      c(result, list(draws = draws, method = method))
    }
  )
}

# A misspelled response declares a parameter, and a loop or a branch may skip every observed statement.
warn_if_unobserved <- function(parsed, tracer, unused) {
  kinds <- vapply(simple_statements(parsed$statements), `[[`, "", "kind")
  similar <- unused[tolower(unused) %in% tolower(parsed$parameters)]
  misspelled <- length(similar) && !"density" %in% kinds
  observed <- unlist(lapply(parsed$statements, observed_sides, parsed$unknowns))
  skipped <- length(observed) && !tracer$any_observed
  if ((misspelled || skipped) && !"target" %in% kinds) {
    caution(
      c(
        "No statement is observed, so this fit is only the prior.",
        i = if (skipped) {
          "Check its loops and conditions."
        } else {
          "Did you mean {.var {similar}}, from {.arg data}?"
        }
      ),
      "unobserved"
    )
  }
}

shape_of <- function(x) {
  if (NCOL(x) > 1) {
    list(size = dim(x), labels = dimnames(x))
  } else {
    list(size = if (length(x) != 1) length(x), labels = list(names(x)))
  }
}

# The variables that the model names. Text becomes factors, so that new data can take the same levels.
model_data <- function(data, exprs, argument = "data") {
  ok <- is.null(data) || (is.list(data) && (!length(data) || rlang::is_named(data)))
  check_argument(ok, class(data), "a named list or a data frame", argument)
  data <- as.list(data)[names(data) %in% unlist(lapply(exprs, all.vars))]
  if (anyDuplicated(names(data))) {
    refuse(
      "{.arg {argument}} has two variables named {.var {names(data)[anyDuplicated(names(data))]}}.",
      "bad_data"
    )
  }
  lapply(data, function(x) {
    if (inherits(x, c("haven_labelled", "labelled", "ts", "AsIs", "table"))) {
      x <- unclass(x)
    }
    if (inherits(x, "Matrix")) {
      x <- as.matrix(x)
    }
    if (
      is.character(x) &&
        is.null(dim(x)) &&
        anyNA(suppressWarnings(as.numeric(unique(x[!is.na(x)]))))
    ) {
      factor(x)
    } else {
      x
    }
  })
}

describe_model <- function(parsed, shapes, any_observed) {
  sizes <- vapply(
    shapes,
    function(shape) if (is.null(shape$size)) "" else sprintf("[%s]", toString(shape$size)),
    ""
  )
  observed <- unlist(lapply(parsed$statements, observed_sides, parsed$unknowns))
  c(
    Parameters = toString(paste0(names(shapes), sizes), 200),
    Observed = if (any_observed) {
      toString(unique(vapply(observed, deparse1, "")), 200)
    } else {
      "nothing"
    }
  )
}
