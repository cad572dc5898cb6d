#' Data that lies on a cluster
#'
#' Describes rows that are spread over the workers of a cluster, for the `data` argument of [vi_glm()]. The
#' rows stay where they are. Only sums, the levels' labels and a few sample rows travel, and the fit is the one
#' that all the rows would give in one data frame.
#'
#' Keep each group of the factor with the most levels on one worker. A factor whose groups are split is
#' treated as a crossed one, which sends more and is less exact for small groups.
#'
#' A fit takes hundreds of small exchanges. [parallelly::makeClusterPSOCK()] sends them at once, where the
#' sockets of [parallel::makeCluster()] may hold each back for 40 ms.
#'
#' If a worker dies, the fit stops with an error. It never answers from part of the data.
#'
#' @param cluster A cluster made by [parallel::makeCluster()], `mirai::make_cluster()` or the like. Each worker
#'   needs the same version of elbo, and any function that the formula uses.
#' @param data A string that names an object in each worker's global environment, or a function of the worker's
#'   number, which each worker calls at the start of a fit. Either gives that worker's rows, as a data frame or
#'   as any source that [vi_glm()] reads in batches.
#' @return A list of class `elbo_shards`.
#' @examples
#' \donttest{
#' cluster <- parallelly::makeClusterPSOCK(2)
#' own_rows <- function(worker) subset(ChickWeight, as.integer(Chick) %% 2 == worker - 1)
#' vi_glm(weight ~ Time + (1 | Chick), vi_shards(cluster, own_rows), control = vi_control(threads = 1))
#' parallel::stopCluster(cluster)
#' }
#' @export
vi_shards <- function(cluster, data) {
  check_argument(
    inherits(cluster, "cluster") && length(cluster) > 0,
    class(cluster),
    "a cluster",
    "cluster"
  )
  check_argument(
    rlang::is_string(data) || is.function(data),
    class(data),
    "the name of an object on each worker, or a function",
    "data"
  )
  structure(list(cluster = cluster, data = data), class = "elbo_shards")
}

#' @export
print.elbo_shards <- function(x, ...) {
  cat("Rows on", length(x$cluster), "workers\n")
  invisible(x)
}

# Each worker's rows for the fit that is running.
worker_holding <- new.env()

open_worker_holding <- function(holding, data, version, worker) {
  close_holding(holding)
  if (!identical(version, getNamespaceVersion("elbo"))) {
    refuse("Worker {worker} has another version of elbo than {version}.", "worker_failed")
  }
  open_holding(holding, if (is.function(data)) data(worker) else get(data, globalenv()))
}

# What a worker runs. It is sent with every request, so it is kept small. The ticket ties a reply to its request.
on_worker <- function(ticket, step, ...) {
  value <- tryCatch(
    suspendInterrupts(utils::getFromNamespace("take_step", "elbo")(step, ...)),
    error = identity
  )
  list(ticket, value)
}

take_step <- function(step, ...) get(step)(worker_holding, ...)

cluster_link <- function(cluster) {
  runner <- utils::removeSource(on_worker)
  environment(runner) <- baseenv()
  traffic <- c(exchanges = 0, sent = 0, received = 0)
  working <- TRUE
  ticket <- as.double(Sys.time())
  ask <- function(step, ...) {
    ticket <<- ticket + 1
    working <<- FALSE
    replies <- tryCatch(
      if (step == "open_worker_holding") {
        parallel::clusterMap(
          cluster,
          runner,
          worker = seq_along(cluster),
          MoreArgs = list(ticket, step, ..., getNamespaceVersion("elbo"))
        )
      } else {
        parallel::clusterCall(cluster, runner, ticket, step, ...)
      },
      error = refuse_lost_worker
    )
    if (
      !all(vapply(replies, function(reply) is.list(reply) && identical(reply[[1]], ticket), NA))
    ) {
      refuse_lost_worker()
    }
    working <<- TRUE
    lapply(seq_along(replies), function(worker) value_or_refusal(replies[[worker]][[2]], worker))
  }
  # An interrupt waits for the replies, so that the cluster stays in step.
  exchange <- function(request) {
    replies <- suspendInterrupts(ask("answer_request", request))
    traffic <<- traffic + c(1, length(request) * length(replies), sum(lengths(replies)))
    replies
  }
  everyone <- cluster
  list(
    ask = ask,
    keep = function(which) cluster <<- structure(unclass(cluster)[which], class = class(cluster)),
    rows = function(model, warm) {
      ask("open_shard", model, warm)
      list(exchange = exchange)
    },
    traffic = function() traffic,
    close = function() {
      cluster <<- everyone
      if (working) ask("close_holding")
    }
  )
}

value_or_refusal <- function(value, worker) {
  if (inherits(value, "elbo_error")) {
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
