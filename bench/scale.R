# Time and memory as data grow, and data that lie in a database or on a cluster. Memory is read from Linux.

resident_bytes <- function(field) {
  1024 * as.numeric(gsub("\\D", "", grep(field, readLines("/proc/self/status"), value = TRUE)))
}

# Fits in a fresh process, so that earlier work has left it no free memory to reuse.
measured_fit <- function(model, repeats = 1) {
  path <- withr::local_tempfile()
  saveRDS(model, path, compress = FALSE)
  callr::r(args = list(path, resident_bytes, repeats), function(path, resident_bytes, repeats) {
    elbo::vi_glm(weight ~ Time + (1 | Chick), ChickWeight)
    model <- readRDS(path)
    gc()
    cat("5", file = "/proc/self/clear_refs")
    before <- resident_bytes("VmRSS")
    fit <- NULL
    once <- function() {
      system.time(fit <<- elbo::vi_glm(model$formula, model$data, model$family))[["elapsed"]]
    }
    first <- once()
    bytes <- resident_bytes("VmHWM") - before
    list(
      seconds = median(c(first, vapply(seq_len(repeats - 1), function(i) once(), 0))),
      bytes = bytes,
      table = summary(fit)$parameters,
      reliable = elbo::vi_diagnostics(fit)$reliable
    )
  })
}

scaling_part <- function() {
  rows <- lapply(simulated_models, function(make) {
    small <- measured_fit(make(), 3)
    model <- make(10)
    large <- measured_fit(model, 3)
    stopifnot(small$reliable, large$reliable)
    c(
      in_seconds(c(time = small$seconds)),
      `time at 10x` = sprintf("%.1fx", large$seconds / small$seconds),
      `memory at 10x` = sprintf("%.1fx", large$bytes / small$bytes),
      `bytes a row` = round(large$bytes / nrow(model$data)),
      `2X + 200` = 16 * sum(startsWith(names(model$truth), "b_")) + 200
    )
  })
  show_table("Ten times the rows and levels", rows)
}

worst_error <- function(table, truth) {
  max(abs(table[names(truth), 1] - truth) / table[names(truth), 2])
}

huge_part <- function() {
  model <- ten_million_rows()
  fit <- measured_fit(model)
  cat(sprintf(
    "\nTen million rows: %.0f s, %.1f GB beyond the data, %s, and the truth is within %.1f sd\n",
    fit$seconds,
    fit$bytes / 1e9,
    if (fit$reliable) "reliable" else "NOT RELIABLE",
    worst_error(fit$table, model$truth)
  ))
}

# The cap is on the whole process's writable memory, R's own included.
database_part <- function() {
  model <- simulated(1e7, 20, binomial(), c(group = 2e4))()
  path <- withr::local_tempfile()
  withr::with_db_connection(
    list(connection = DBI::dbConnect(RSQLite::SQLite(), path)),
    DBI::dbWriteTable(connection, "rows", model$data)
  )
  whole <- measured_fit(model)
  bytes <- as.numeric(object.size(model$data))
  model$data <- NULL
  child <- callr::r_session$new()
  on.exit(child$close(), add = TRUE)
  stopifnot(system2("prlimit", c("--pid", child$get_pid(), sprintf("--data=%.0f", bytes / 4))) == 0)
  fit <- child$run(args = list(model, path, resident_bytes), function(model, path, resident_bytes) {
    connection <- DBI::dbConnect(RSQLite::SQLite(), path)
    query <- DBI::dbSendQuery(connection, "SELECT * FROM rows")
    seconds <- system.time(fit <- elbo::vi_glm(model$formula, query, model$family))[["elapsed"]]
    list(seconds = seconds, bytes = resident_bytes("VmHWM"), table = summary(fit)$parameters)
  })
  cat(sprintf(
    "\n%.2f GB from SQLite, capped at %.0f MB: %.0f s and %.0f MB, against %.0f s in memory. They differ by %.0e sd\n",
    bytes / 1e9,
    bytes / 4e6,
    fit$seconds,
    fit$bytes / 1e6,
    whole$seconds,
    max(abs(fit$table - whole$table) / whole$table[, 2])
  ))
}

# A worker's share of the traffic does not depend on how many others there are.
cluster_part <- function() {
  cluster <- withr::with_options(list(socketOptions = "no-delay"), parallelly::makeClusterPSOCK(2))
  on.exit(parallel::stopCluster(cluster))
  rows <- lapply(
    simulated_models[c("logistic", "groups_poisson", "crossed_logistic")],
    function(make) {
      model <- make()
      factors <- Filter(is.factor, model$data)
      halves <- split(model$data, if (length(factors)) as.integer(factors[[1]]) %% 2 else 0:1)
      parallel::clusterMap(cluster, assign, "own", halves, MoreArgs = list(envir = globalenv()))
      whole <- summary(fit_model(model))$parameters
      model$data <- vi_shards(cluster, "own")
      time <- system.time(fit <- fit_model(model, threads = 1))[["elapsed"]]
      facts <- vi_diagnostics(fit)
      bytes <- sum(facts$traffic[c("sent", "received")]) / facts$sweeps
      c(
        in_seconds(c(time = time)),
        `off the local fit` = sprintf(
          "%.0e sd",
          max(abs(summary(fit)$parameters - whole) / whole[, 2])
        ),
        sweeps = facts$sweeps,
        `kB a sweep` = signif(bytes / 1e3, 2),
        `MB a sweep for 100 workers` = signif(50 * bytes / 1e6, 2)
      )
    }
  )
  show_table("Two workers", rows)
}
