# Seeded random input for the fitting functions, and the rules that each outcome must meet.
# test-robustness.R runs a few cases, and tools/robustness the rest. Any change to a generator changes
# what the seeds mean, so a fault that a seed finds needs a test of its own.

with_case_seed <- function(seed, code) {
  withr::with_seed(seed, code, "Mersenne-Twister", "Inversion", "Rejection")
}

# A `call`, the `data` that it knows as `d`, their `flaws`, and whether the call's code was `damaged`.
random_case <- function(seed) {
  with_case_seed(seed, {
    makers <- c(random_regression, random_model, random_selection, random_mixture, random_factors)
    made <- makers[[sample.int(5, 1, prob = c(55, 30, 6, 6, 3))]]()
    call <- if (is.character(made$call)) str2lang(made$call) else made$call
    c(spoil_case(call, tidy_frame(made$response)), damaged = isTRUE(made$damaged))
  })
}

# What a fit predicts for its own rows, and for the same rows given as new data.
case_predictions <- function(fit, d) {
  if (inherits(fit, "elbo_model")) {
    return(
      if (fit$description[["Observed"]] != "nothing") {
        list(simulations = posterior_predict(fit, ndraws = 20), log_lik = log_lik(fit, ndraws = 20))
      }
    )
  }
  types <- switch(
    class(fit)[1],
    elbo_mixture = c("prob", "density"),
    elbo_factor = c("scores", "response"),
    c("link", "response")
  )
  # A row that was left out for a missing value is rightly predicted as NA.
  left_out <- fit$na.action
  fitted_rows <- function(x) if (inherits(left_out, "exclude")) as.matrix(x)[-left_out, ] else x
  own <- lapply(setNames(nm = types), function(type) fitted_rows(predict(fit, type = type)))
  if (!is.null(fit$call$subset) || !is.null(fit$call$x)) {
    return(own)
  }
  # A level that only rows of weight zero have is new.
  options <- if (inherits(fit, "elbo_glm")) list(allow.new.levels = TRUE)
  new <- function(rows) {
    as.matrix(do.call(predict, c(list(fit, d[rows, , drop = FALSE], type = types[1]), options)))
  }
  kept <- setdiff(seq_len(nrow(d)), left_out)
  # cut() takes its breaks from all the rows.
  whole <- "cut" %in% all.names(fit$call$formula)
  c(own, list(new = if (whole) new(TRUE)[kept, ] else new(kept)))
}

# The names of the results that are not finite.
unsound_results <- function(fit, d) {
  utils::capture.output(print(fit))
  results <- c(
    list(
      elbo = elbo(fit),
      log_evidence = log_evidence(fit),
      summary = summary(fit)$parameters,
      draws = as.matrix(fit, ndraws = 100)
    ),
    case_predictions(fit, d)
  )
  names(Filter(function(x) !all(is.finite(x)), results))
}

# Formatting a message takes longer than most fits.
condition_text <- function(condition) {
  gsub("\\s+", " ", paste(c(condition$message, condition$body), collapse = " "))
}

# A class does not excuse a message that leaks from the package's insides. R's complaints about code are
# fair only where the user's own code was `damaged`.
is_own_error <- function(error, damaged) {
  leaks <- c(
    "Not compatible with",
    "Expecting a",
    "map::at",
    "_M_range",
    "std::",
    "elbo_traced",
    "C stack"
  )
  about_code <- c(
    "TRUE/FALSE needed",
    "argument is of length zero",
    "the condition has length",
    "out of bounds",
    "with no default",
    "unused argument",
    "attempt to"
  )
  inherits(error, "elbo_error") &&
    !grepl(paste(c(leaks, if (!damaged) about_code), collapse = "|"), condition_text(error))
}

# The `outcome` is "sound", "warned" (sound, with the package's own warning), "refused" (the package's own
# error) or "fault". Once there is a fit, the only error allowed is for a prediction that overflows.
run_case <- function(seed) {
  case <- random_case(seed)
  faults <- cautions <- character()
  fit <- refusal <- NULL
  withCallingHandlers(
    tryCatch(
      with_case_seed(seed, {
        fit <- eval(case$call, list(d = case$data), globalenv())
        faults <- c(sprintf("not finite: %s", unsound_results(fit, case$data)), faults)
      }),
      error = function(error) {
        if (
          is_own_error(error, case$damaged) && (is.null(fit) || inherits(error, "elbo_overflow"))
        ) {
          refusal <<- condition_text(error)
        } else {
          stage <- if (is.null(fit)) "error:" else "error after the fit:"
          faults <<- c(faults, paste(stage, condition_text(error)))
        }
      }
    ),
    warning = function(warning) {
      if (inherits(warning, "elbo_warning")) {
        cautions <<- c(cautions, condition_text(warning))
      } else {
        faults <<- c(faults, paste("warning:", condition_text(warning)))
      }
      tryInvokeRestart("muffleWarning")
    },
    message = function(message) tryInvokeRestart("muffleMessage")
  )
  found <- Filter(length, list(fault = faults, refused = refusal, warned = cautions, sound = ""))
  list(outcome = names(found)[1], detail = paste(unique(found[[1]]), collapse = "; "))
}

describe_case <- function(seed) {
  case <- random_case(seed)
  flaws <- toString(paste(names(case$flaws), case$flaws, sep = ": "))
  sprintf(
    "%s on %d rows%s",
    gsub("\\s+", " ", deparse1(case$call, collapse = "; ", width.cutoff = 500)),
    nrow(case$data),
    if (nzchar(flaws)) sprintf(" (%s)", flaws) else ""
  )
}
