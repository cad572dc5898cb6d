# The parts of the benchmark that are about black-box inference.

# POSTERIORDB names a folder with a `model.R` and a `data.rds` for each program in bench/stan, and CMDSTAN
# the folder of CmdStan. Compiled programs are kept in the user's cache.
stan_program <- function(name) {
  folder <- tools::R_user_dir("elbo", "cache")
  dir.create(folder, recursive = TRUE, showWarnings = FALSE)
  file.copy(
    file.path("bench", "stan", paste0(name, ".stan")),
    folder,
    overwrite = TRUE,
    copy.date = TRUE
  )
  program <- file.path(folder, name)
  stopifnot(
    system2("make", shQuote(c("-s", "-C", Sys.getenv("CMDSTAN"), program)), stdout = FALSE) == 0
  )
  program
}

# Stan is told each variable's size, as n_<name> and columns_<name>.
stan_data <- function(data) {
  sizes <- c(
    setNames(lapply(data, NROW), paste0("n_", names(data))),
    setNames(lapply(data, NCOL), paste0("columns_", names(data)))
  )
  file <- tempfile(fileext = ".json")
  jsonlite::write_json(c(data, sizes), file, auto_unbox = TRUE, digits = NA)
  file
}

# Each with its default settings. NUTS runs four chains, two at a time.
time_posterior <- function(name) {
  spec <- dget(file.path(Sys.getenv("POSTERIORDB"), name, "model.R"))
  data <- readRDS(file.path(Sys.getenv("POSTERIORDB"), name, "data.rds"))
  program <- stan_program(name)
  input <- paste0("data file=", stan_data(data))
  stan <- function(method, seed = 1) {
    output <- paste0("output refresh=0 file=", tempfile(fileext = ".csv"))
    stopifnot(
      system2(
        program,
        c(method, input, output, paste0("random seed=", seed)),
        stdout = FALSE,
        stderr = FALSE
      ) ==
        0
    )
  }
  set.seed(1)
  c(
    elbo = seconds(function() {
      vi_blackbox(spec$model, data, spec$keep, control = vi_control(progress = FALSE))
    }),
    NUTS = seconds(function() {
      stopifnot(!lengths(parallel::mclapply(1:4, stan, method = "sample", mc.cores = 2)))
    }),
    Pathfinder = tryCatch(seconds(function() stan("pathfinder")), error = function(error) NA)
  )
}

against_cmdstan <- function() {
  names <- sub("[.]stan$", "", list.files(file.path("bench", "stan")))
  ratios <- do.call(
    rbind,
    show_ratios("posteriordb, against CmdStan", sapply(names, time_posterior, simplify = FALSE))
  )
  cat(
    sprintf(
      "\nGeometric mean against %s: %.1fx",
      colnames(ratios),
      exp(colMeans(log(ratios), na.rm = TRUE))
    ),
    "\n"
  )
}

# A logistic regression with ten rows to a group, under the priors of vi_glm().
large_hierarchy <- function(size) {
  model <- simulated(1e5, 5, binomial(), 1e4)(size)
  data <- model$data
  x <- scale(as.matrix(data[1:5]), scale = FALSE)
  block <- quote({
    level ~ normal(qlogis(mean(y)), 2.5)
    b ~ multi_normal(rep(0, 5), 2.5^2 * solve(cov(x)))
    scale ~ student_t(3, 0, 2.5, lower = 0)
    effect[group] ~ normal(0, scale)
    y ~ bernoulli(plogis(level + x %*% b + effect[group]))
  })
  fit <- NULL
  time <- seconds(function() {
    fit <<- vi_blackbox(block, c(data, list(x = x)), control = vi_control(progress = FALSE))
  })
  draws <- lapply(list(fit, fit_model(model)), function(each) {
    posterior::as_draws_matrix(each)[, -1]
  })
  sds <- lapply(draws, apply, 2, sd)
  c(
    parameters = ncol(draws[[1]]) + 1,
    in_seconds(c(elbo = time, glmer = seconds(function() point_peers(model)$lme4(model)))),
    `fit's size` = format(object.size(fit), units = "MB"),
    `worst mean` = sprintf(
      "%.2f sd",
      max(abs(colMeans(draws[[1]]) - colMeans(draws[[2]])) / sds[[2]])
    ),
    `worst sd` = sprintf("%.0f%%", 100 * max(abs(sds[[1]] / sds[[2]] - 1)))
  )
}

# The total variance of one draw's gradient, at a mean-field q with the posterior's means and sds.
gradient_variances <- function() {
  set.seed(1)
  block <- quote({
    mu ~ normal(0, 5)
    theta[herd] ~ normal(mu, 1)
    incidence ~ binomial(size, plogis(theta[herd]))
  })
  draws <- posterior::as_draws_matrix(vi_blackbox(block, lme4::cbpp))
  exprs <- as.list(block)[-1]
  graph <- elbo:::trace_model(
    elbo:::read_model(exprs, names(lme4::cbpp), globalenv()),
    lme4::cbpp,
    globalenv()
  )$graph
  variance <- function(estimator, ...) {
    method <- list(alpha = 1, estimator = estimator, seed = 1)
    devices <- c("path", "mirrored", "blankets", "baseline") %in% c(...)
    engine <- elbo:::engine_settings(vi_control())
    steps <- elbo:::core_gradient_draws(
      graph,
      colMeans(draws),
      apply(draws, 2, sd),
      method,
      devices,
      20000,
      engine
    )
    c(
      variance = format(
        signif(sum(apply(steps, 2, var)) * if (estimator == "score") 32 else 16, 2),
        big.mark = ","
      )
    )
  }
  show_table(
    "Gradient variance",
    heading = "Estimator",
    list(
      `reparameterisation` = variance("reparam"),
      `with mirrored draws` = variance("reparam", "mirrored"),
      `with the path derivative` = variance("reparam", "path"),
      `with both, the default` = variance("reparam", "path", "mirrored"),
      `score function` = variance("score"),
      `with Rao-Blackwellisation` = variance("score", "blankets"),
      `with the control variate` = variance("score", "baseline"),
      `with both, its default` = variance("score", "blankets", "baseline")
    )
  )
}
