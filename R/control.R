#' Settings for a fit
#'
#' The defaults suit nearly every model. Neither `threads`, `simd` nor `chunk_rows` changes the
#' answer beyond rounding.
#'
#' @param threads A whole number: the most threads to use. The default, `NULL`, takes the cores that
#'   [parallelly::availableCores()] finds.
#' @param max_iter A whole number: the most iterations of any one loop.
#' @param tolerance A positive number: iteration stops when it has less than this to gain, in nats.
#' @param estimator A string, for the black-box functions: how gradients are estimated. `"reparam"`, the
#'   usual choice, differentiates through the draws. `"score"` needs only the density's values, and is what
#'   discrete parameters always take.
#' @param optimizer A string, for the black-box functions. `"lbfgs"` maximises the bound on fixed draws,
#'   and is the choice wherever gradients are exact. `"natural"`, `"adam"` and `"sgd"` take fresh draws at
#'   each step, and set their own step size. For those, an iteration is 25 steps.
#' @param batch_size A whole number, for [vi_blackbox()]: about how many rows of each observed statement a
#'   step uses. The first search and the correction use all rows. The default, `NULL`, is all.
#' @param correct `TRUE` or `FALSE`: whether to correct the variational optimum towards the exact
#'   posterior. `FALSE` gives the textbook optimum.
#' @param progress `TRUE` or `FALSE`: whether a fit that takes over two seconds shows its progress.
#' @param simd A string: the widest vector instructions to use, if the processor has them. One of
#'   `"avx512"`, `"avx2"` and `"portable"`.
#' @param chunk_rows A whole number: about how many rows a thread, or a reader of batches, takes at a
#'   time. The default, `NULL`, suits the processor's cache.
#' @param crossed A string, for [vi_glm()]: how to solve for crossed grouping factors. `"sparse"` costs time in
#'   proportion to the rows, and `"dense"` the cube of the levels. `"auto"` is sparse beyond 100 effects,
#'   unless that would be the less accurate and the model is small.
#' @return A list of class `elbo_control`, for the `control` argument of the fitting functions.
#' @examples
#' vi_glm(dist ~ speed, cars, control = vi_control(threads = 1))
#' @export
vi_control <- function(
  threads = NULL,
  max_iter = 1000,
  tolerance = 1e-3,
  estimator = c("auto", "reparam", "score"),
  optimizer = c("auto", "lbfgs", "natural", "adam", "sgd"),
  batch_size = NULL,
  correct = TRUE,
  progress = TRUE,
  simd = c("avx512", "avx2", "portable"),
  chunk_rows = NULL,
  crossed = c("auto", "dense", "sparse")
) {
  positive <- is_number(tolerance) && tolerance > 0
  structure(
    list(
      threads = if (!is.null(threads)) check_count(threads),
      max_iter = check_count(max_iter),
      tolerance = check_argument(positive, tolerance, "a positive number", "tolerance"),
      estimator = check_choice(estimator, c("auto", "reparam", "score")),
      optimizer = check_choice(optimizer, c("auto", "lbfgs", "natural", "adam", "sgd")),
      batch_size = if (!is.null(batch_size)) check_count(batch_size),
      correct = check_flag(correct),
      progress = check_flag(progress),
      simd = check_choice(simd, c("avx512", "avx2", "portable")),
      chunk_rows = if (!is.null(chunk_rows)) check_count(chunk_rows),
      crossed = check_choice(crossed, c("auto", "dense", "sparse"))
    ),
    class = "elbo_control"
  )
}

check_control <- function(control) {
  check_argument(inherits(control, "elbo_control"), control, "made by vi_control()", "control")
}

refuse_blackbox_settings <- function(control, caller) {
  given <- c(
    estimator = control$estimator != "auto",
    optimizer = control$optimizer != "auto",
    batch_size = !is.null(control$batch_size)
  )
  if (any(given)) {
    refuse(
      "{.fn {caller}} has no use for {.arg {names(which(given))}} in {.fn vi_control}.",
      "bad_argument"
    )
  }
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
    threads = control$threads %||% usable_cores(),
    simd = control$simd,
    chunk_rows = control$chunk_rows %||% 0L,
    progress = show
  )
}

# Counting the cores reads several files, which takes longer than a small fit, so it is done again only
# when a setting that limits them changes.
usable_cores <- local({
  settings <- cores <- NULL
  function() {
    now <- list(Sys.getpid(), getOption("mc.cores"), getOption("parallelly.availableCores.custom"))
    if (!identical(now, settings)) {
      cores <<- parallelly::availableCores()
      settings <<- now
    }
    cores
  }
})
