# Fits a design's data sets, and keeps what the report needs from each.

# With this many draws, exactly 90% of the 2,000 possible ranks lie inside the 90% interval.
ndraws <- 1999

method_arguments <- function(method) {
  list(
    approx = if (method == "meanfield") "meanfield" else "auto",
    control = elbo::vi_control(threads = 1, progress = FALSE, correct = method != "uncorrected")
  )
}

# Each data set has a seed of its own, so any one can be made again alone.
simulate_set <- function(name, set) {
  letters <- utf8ToInt(name)
  set.seed(sum(letters * seq_along(letters)) * 1e4 + set)
  # Choosing data sets by their data alone leaves each one's posterior, and so calibration, as it was.
  redrawn <- 0
  repeat {
    made <- designs[[name]]$simulate()
    if (designs[[name]]$usable(made$data)) {
      return(c(made, redrawn = redrawn))
    }
    redrawn <- redrawn + 1
  }
}

# A rank is the share of the posterior below the truth. The log likelihood has one too, because the
# parameters' ranks alone would pass a fit that ignored the data, or how parameters go together.
rank_fit <- function(design, made, method) {
  fit <- do.call(design$fit, c(list(made$data), method_arguments(method)))
  draws <- posterior::as_draws_matrix(fit, ndraws = ndraws, variable = colnames(made$truth))
  draws <- unclass(draws)[, colnames(made$truth)]
  stopifnot(all(is.finite(draws)))
  log_weights <- if (is.null(design$log_weight)) {
    numeric(ndraws)
  } else {
    design$log_weight(draws, made$data)
  }
  weights <- exp(log_weights - max(log_weights))
  weights <- weights / sum(weights)
  both <- rbind(made$truth, draws)
  both <- cbind(both, log_likelihood = design$log_likelihood(both, made$data))
  # Ties, as when a likelihood rounds to one, are broken at random.
  difference <- sweep(both[-1, ], 2, both[1, ])
  below <- drop(weights %*% ((difference < 0) + runif(1) * (difference == 0)))
  stopifnot(!anyNA(below))
  diagnostics <- elbo::vi_diagnostics(fit)
  list(
    ranks = (ndraws * below + 0.5) / (ndraws + 1),
    moments = rbind(colMeans(draws), apply(draws, 2, sd)),
    effective_draws = 1 / sum(weights^2),
    flagged = !diagnostics$reliable,
    correction = diagnostics$correction
  )
}

# An error or a warning is part of the result, so that no data set is lost in silence.
with_conditions <- function(expr) {
  warnings <- character()
  start <- proc.time()
  result <- withCallingHandlers(
    tryCatch(expr, error = function(error) list(error = conditionMessage(error))),
    warning = function(warning) {
      warnings <<- c(warnings, conditionMessage(warning))
      invokeRestart("muffleWarning")
    }
  )
  c(result, list(warnings = warnings, cpu = sum((proc.time() - start)[1:2])))
}

# The cheaper methods are there to supply wrong fits, which needs fewer data sets.
cheaper_sets <- 100

run_set <- function(name, set) {
  design <- designs[[name]]
  made <- simulate_set(name, set)
  methods <- if (set <= cheaper_sets) design$methods else "default"
  list(
    redrawn = made$redrawn,
    truth = made$truth,
    fits = sapply(
      methods,
      function(method) with_conditions(rank_fit(design, made, method)),
      simplify = FALSE
    ),
    exact = if (!is.null(design$exact)) design$exact(made$data)[, colnames(made$truth)]
  )
}

run_design <- function(name, sets, folder, resume) {
  file <- file.path(folder, paste0(name, ".rds"))
  results <- if (resume && file.exists(file)) readRDS(file) else list()
  start <- proc.time()
  for (set in setdiff(seq_len(sets), seq_along(results))) {
    results[[set]] <- run_set(name, set)
    if (set %% 50 == 0 || set == sets) saveRDS(results, file)
  }
  message(sprintf("%s: %.1f s of CPU", name, sum((proc.time() - start)[1:2])))
  results[seq_len(sets)]
}
