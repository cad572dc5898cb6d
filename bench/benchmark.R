# Times the installed package beside its peers, and prints the tables of docs/performance.md.
# Arguments name the `parts` below to run. All of them take about 40 minutes on two cores.
library(elbo)
for (file in c(
  "published.R",
  "simulated.R",
  "peers.R",
  "scale.R",
  "kernel.R",
  "blackbox.R",
  "latent.R"
)) {
  source(file.path("bench", file))
}

# The median of up to five runs, or of as many as fit in two seconds.
seconds <- function(run) {
  times <- numeric()
  while (length(times) < 5 && sum(times) < 2) {
    gc()
    start <- Sys.time()
    suppressMessages(suppressWarnings(run()))
    times <- c(times, as.numeric(Sys.time() - start, units = "secs"))
  }
  median(times)
}

fit_model <- function(model, ...) {
  fit <- vi_glm(
    model$formula,
    model$data,
    model$family,
    control = vi_control(progress = FALSE, ...)
  )
  capture.output(summary(fit))
  stopifnot(vi_diagnostics(fit)$reliable)
  fit
}

show_table <- function(title, rows, heading = "Model") {
  columns <- unique(unlist(lapply(rows, names)))
  cat("\n", title, "\n\n| ", heading, " | ", paste(columns, collapse = " | "), " |\n", sep = "")
  cat(strrep("| --- ", length(columns) + 1), "|\n", sep = "")
  for (name in names(rows)) {
    cells <- rows[[name]][columns]
    cat("|", name, "|", paste(ifelse(is.na(cells), "", cells), collapse = " | "), "|\n")
  }
}

in_seconds <- function(times) vapply(times, function(time) paste(signif(time, 2), "s"), "")

compare <- function(title, models, peers_of) {
  times <- lapply(models, function(model) {
    if (is.function(model)) {
      model <- model()
    }
    c(
      elbo = seconds(function() fit_model(model)),
      vapply(peers_of(model), function(peer) seconds(function() peer(model)), 0)
    )
  })
  show_ratios(title, times)
}

# Prints how many times longer each peer takes than the first, and returns those ratios.
show_ratios <- function(title, times) {
  ratios <- lapply(times, function(time) time[-1] / time[1])
  show_table(
    title,
    Map(
      function(time, ratio) {
        c(
          in_seconds(time[1]),
          vapply(ratio, function(x) if (is.na(x)) "fails" else paste0(signif(x, 2), "x"), "")
        )
      },
      times,
      ratios
    )
  )
  invisible(ratios)
}

time_methods <- function(model, loo = TRUE) {
  fit <- NULL
  pdf(NULL)
  on.exit(dev.off())
  calls <- list(
    fit = function() fit <<- fit_model(model),
    summary = function() summary(fit),
    ranef = function() ranef(fit),
    predict = function() predict(fit),
    intervals = function() predict(fit, type = "response", interval = "credible"),
    prediction = function() predict(fit, interval = "prediction"),
    loo = if (loo) function() loo::loo(fit),
    draws = function() posterior::as_draws_df(fit, variable = head(posterior::variables(fit), 200)),
    plot = function() print(plot(fit))
  )
  in_seconds(vapply(Filter(length, calls), seconds, 0))
}

time_settings <- function(make) {
  model <- make()
  in_seconds(vapply(
    FUN = seconds,
    FUN.VALUE = 0,
    list(
      default = function() fit_model(model),
      `one thread` = function() fit_model(model, threads = 1),
      AVX2 = function() fit_model(model, simd = "avx2"),
      portable = function() fit_model(model, simd = "portable")
    )
  ))
}

parts <- list(
  published = function() {
    compare("Published data, against default point estimates", published_models, point_peers)
  },
  nuts = function() {
    ratios <- unlist(compare("Published data, against NUTS", published_models, nuts_peer))
    cat(sprintf("\nGeometric mean: %.0fx over %d models\n", exp(mean(log(ratios))), length(ratios)))
  },
  large = function() {
    compare("Large data, against the quickest point estimates", simulated_models, quickest_peers)
  },
  methods = function() {
    models <- c(
      published_models[c("sleepstudy", "toenail")],
      lapply(
        c(simulated_models, million_rows = simulated(1e6, 5, poisson(), c(group = 1e5))),
        function(make) {
          make()
        }
      )
    )
    show_table("Each method", lapply(models, time_methods))
  },
  tuning = function() {
    show_table("Threads and instructions", lapply(simulated_models, time_settings))
  },
  shapes = function() {
    for (family in list(gaussian(), binomial())) {
      show_table(
        family$family,
        lapply(odd_shapes(family), function(make) time_methods(make(), loo = FALSE))
      )
    }
  },
  kernel = kernel_part,
  scaling = scaling_part,
  huge = huge_part,
  database = database_part,
  cluster = cluster_part,
  cmdstan = against_cmdstan,
  hierarchy = function() {
    show_table(
      "A large hierarchy",
      lapply(c(`10,000 rows` = 0.1, `100,000 rows` = 1), large_hierarchy),
      "Data"
    )
  },
  variance = gradient_variances,
  selection = selection_part,
  mixture = mixture_part,
  factor = factor_part
)

for (package in c("lme4", "glmmTMB", "ordinal", "fixest", "rstanarm", "posterior", "ggplot2")) {
  loadNamespace(package)
}
chosen <- commandArgs(trailingOnly = TRUE)
for (part in if (length(chosen)) {
  match.arg(chosen, names(parts), several.ok = TRUE)
} else {
  names(parts)
}) {
  parts[[part]]()
}
