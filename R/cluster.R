# Runs the steps of holding.R on every worker of a cluster, exactly once each. Some clusters give a call to
# whichever worker is free, so each reply names its worker and its request, and a request may be repeated.

# In a worker: its rows for the fit that is running, and its last reply.
worker_holding <- new.env()
worker_memory <- new.env()

# It is sent with every request, so it is kept small.
on_worker <- function(...) utils::getFromNamespace("take_step", "elbo")(...)

take_step <- function(ticket, step, ...) {
  if (!identical(ticket, worker_memory$reply$ticket)) {
    idle <- isTRUE(worker_holding$empty) && !step %in% c("join_cluster", "close_holding")
    value <- if (!idle) {
      tryCatch(suspendInterrupts(get(step)(worker_holding, ...)), error = identity)
    }
    worker_memory$reply <- list(ticket = ticket, worker = worker_name(), value = value)
  }
  worker_memory$reply
}

worker_name <- function() paste(Sys.info()[["nodename"]], Sys.getpid(), basename(tempdir()))

join_cluster <- function(holding, version) {
  close_holding(holding)
  if (!identical(version, getNamespaceVersion("elbo"))) {
    refuse("A worker has another version of elbo than {version}.", "worker_failed")
  }
}

open_worker_holding <- function(holding, rows, workers) {
  worker <- match(worker_name(), workers)
  open_holding(holding, if (is.function(rows)) rows(worker) else get(rows, globalenv()))
}

# One value from each worker, by its name.
gather_replies <- function(cluster, runner, ticket, ...) {
  values <- list()
  for (attempt in 1:200) {
    replies <- tryCatch(
      parallel::clusterCall(cluster, runner, ticket, ...),
      error = refuse_lost_worker
    )
    for (reply in replies) {
      if (!is.list(reply) || !identical(reply$ticket, ticket)) {
        refuse_lost_worker()
      }
      values[reply$worker] <- list(reply$value)
    }
    if (length(values) == length(cluster)) {
      return(values)
    }
    Sys.sleep(attempt / 1e4)
  }
  refuse_lost_worker()
}

cluster_link <- function(cluster) {
  runner <- `environment<-`(utils::removeSource(on_worker), baseenv())
  traffic <- c(exchanges = 0, sent = 0, received = 0)
  ticket <- as.double(Sys.time())
  workers <- NULL
  kept <- seq_along(cluster)
  in_step <- TRUE
  ask <- function(step, ...) {
    ticket <<- ticket + 1
    in_step <<- FALSE
    values <- gather_replies(cluster, runner, ticket, step, ...)
    workers <<- workers %||% names(values)
    if (!setequal(names(values), workers)) {
      refuse_lost_worker()
    }
    in_step <<- TRUE
    lapply(kept, function(worker) value_or_refusal(values[[workers[worker]]], worker))
  }
  # An interrupt waits for the replies, so that the cluster stays in step.
  exchange <- function(request) {
    replies <- suspendInterrupts(ask("answer_request", request))
    traffic <<- traffic + c(1, length(request) * length(replies), sum(lengths(replies)))
    replies
  }
  list(
    open = function(shards) {
      ask("join_cluster", getNamespaceVersion("elbo"))
      ask("open_worker_holding", shards$data, workers)
    },
    ask = ask,
    keep = function(filled) kept <<- which(filled),
    rows = function(model, warm) {
      ask("open_shard", model, warm)
      list(exchange = exchange)
    },
    traffic = function() traffic,
    close = function() if (in_step) ask("close_holding")
  )
}

value_or_refusal <- function(value, worker) {
  if (inherits(value, "elbo_error")) {
    value$body <- c(value$body, i = sprintf("This is on worker %d.", worker))
    stop(value)
  }
  if (inherits(value, "error")) {
    refuse(c("Worker {worker} failed.", x = "{conditionMessage(value)}"), "worker_failed")
  }
  value
}

refuse_lost_worker <- function(error = NULL) {
  refuse(
    c(
      "A worker has stopped answering, so there is no fit.",
      x = if (!is.null(error)) "{conditionMessage(error)}",
      i = "Make a new cluster, and fit again."
    ),
    "worker_failed"
  )
}
