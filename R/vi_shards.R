#' Data that lies on a cluster
#'
#' Describes rows that are spread over the workers of a cluster, for the `data` argument of [vi_glm()]. The
#' rows stay where they are. Only sums, the levels' labels and a few sample rows travel, and the fit is the one
#' that all the rows would give in one data frame.
#'
#' Keep each group of the factor with the most levels on one worker. A factor whose groups are split is
#' treated as a crossed one, which sends more and is less exact for small groups.
#'
#' A fit takes hundreds or thousands of small exchanges. Sockets may hold each back for 40 ms, unless the
#' cluster is made as in the example.
#'
#' A mirai cluster does not tie a call to a node, so give it a function as `data`.
#'
#' If a worker dies, the fit stops with an error. It never answers from part of the data.
#'
#' @param cluster A cluster made by [parallel::makeCluster()], `mirai::make_cluster()` or the like. Each worker
#'   needs the same version of elbo, and any package that the formula uses.
#' @param data A string that names an object in each worker's global environment, or a function of the worker's
#'   number, which each worker calls at the start of a fit. Either gives that worker's rows, as a data frame or
#'   as any source that [vi_glm()] reads in batches.
#' @return A list of class `elbo_shards`.
#' @examples
#' \donttest{
#' old <- options(socketOptions = "no-delay")
#' cluster <- parallelly::makeClusterPSOCK(2)
#' options(old)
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
