#' Settings for a fit
#'
#' The defaults suit nearly every model. Neither `threads`, `simd` nor `chunk_rows` changes the
#' answer beyond rounding.
#'
#' @param threads A whole number: the most threads to use. The default, `NULL`, takes the cores that
#'   [parallelly::availableCores()] finds.
#' @param max_iter A whole number: the most iterations of any one loop.
#' @param tolerance A positive number: iteration stops when it has less than this to gain, in nats.
#' @param correct `TRUE` or `FALSE`: whether to correct the variational optimum towards the exact
#'   posterior. `FALSE` gives the textbook optimum.
#' @param progress `TRUE` or `FALSE`: whether a fit that takes over two seconds shows its progress.
#' @param simd A string: the widest vector instructions to use, if the processor has them. One of
#'   `"avx512"`, `"avx2"` and `"portable"`.
#' @param chunk_rows A whole number: about how many rows a thread takes at a time. The default,
#'   `NULL`, suits the processor's cache.
#' @return A list of class `elbo_control`, for the `control` argument of [vi_glm()].
#' @examples
#' vi_glm(dist ~ speed, cars, control = vi_control(threads = 1))
#' @export
vi_control <- function(
  threads = NULL,
  max_iter = 1000,
  tolerance = 1e-3,
  correct = TRUE,
  progress = TRUE,
  simd = c("avx512", "avx2", "portable"),
  chunk_rows = NULL
) {
  positive <- is_number(tolerance) && tolerance > 0
  structure(
    list(
      threads = if (!is.null(threads)) check_count(threads),
      max_iter = check_count(max_iter),
      tolerance = check_argument(positive, tolerance, "a positive number", "tolerance"),
      correct = check_flag(correct),
      progress = check_flag(progress),
      simd = check_choice(simd, c("avx512", "avx2", "portable")),
      chunk_rows = if (!is.null(chunk_rows)) check_count(chunk_rows)
    ),
    class = "elbo_control"
  )
}

check_control <- function(control) {
  check_argument(inherits(control, "elbo_control"), control, "made by vi_control()", "control")
}

# What the core needs to know about the machine. A progress bar lasts until `frame` returns.
engine_settings <- function(control, frame = parent.frame()) {
  force(frame)
  bar <- NULL
  show <- function(stage) {
    if (!control$progress || !nzchar(stage)) {
      return()
    }
    bar <<- bar %||%
      cli::cli_progress_bar(
        format = "{cli::pb_spin} Fitting: {cli::pb_status} ({cli::pb_elapsed})",
        .envir = frame
      )
    cli::cli_progress_update(id = bar, status = stage)
  }
  list(
    threads = control$threads %||% parallelly::availableCores(),
    simd = control$simd,
    chunk_rows = control$chunk_rows %||% 0L,
    progress = show
  )
}
