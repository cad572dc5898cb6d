#' Simulate responses from a regression
#'
#' Each simulation takes its own draw of the parameters.
#'
#' @param object A fit made by [vi_glm()].
#' @param nsim A whole number: how many sets of responses to simulate.
#' @param seed A whole number for [set.seed()], or `NULL`.
#' @param re.form `NA`, as in lme4, to draw new group effects, or `NULL` to use the fitted groups'.
#' @param ... Not used.
#' @return A data frame with a column for each simulation, of the same kind as the response.
#' @examples
#' head(simulate(vi_glm(weight ~ Time + (1 | Chick), ChickWeight), 2, seed = 1))
#' @export
simulate.elbo_glm <- function(object, nsim = 1, seed = NULL, re.form = NA, ...) {
  check_no_dots(...)
  check_argument(is.null(re.form) || rlang::is_na(re.form), re.form, "NA or NULL", "re.form")
  if (!is.null(seed)) {
    withr::local_seed(seed)
  } else if (!exists(".Random.seed", globalenv())) {
    runif(1)
  }
  state <- if (is.null(seed)) {
    get(".Random.seed", globalenv())
  } else {
    structure(seed, kind = as.list(RNGkind()))
  }
  rows <- prediction_rows(object, NULL, NULL, TRUE)
  if (!is.null(re.form)) {
    rows <- all_new(rows, seq_along(object$groupings))
  }
  draws <- simulated_responses(object, rows, NULL, resample(object, check_count(nsim)))
  response <- object$frame[[1]]
  trials <- prediction_weights(object, NULL, rows$size)
  categories <- object$response$categories %||%
    if (!is.null(object$response$success)) levels(droplevels_beyond_two(as.factor(response)))
  columns <- lapply(seq_len(nsim), function(s) {
    y <- unname(draws[s, ])
    if (NCOL(response) == 2) {
      y <- cbind(y, trials - y, deparse.level = 0)
    } else if (object$family$family == "binomial") {
      y <- y / pmax(trials, 1) + !is.null(categories)
    }
    if (!is.null(categories)) {
      y <- if (is.numeric(response)) {
        as.numeric(categories)[y]
      } else {
        factor(categories[y], categories, ordered = is.ordered(response))
      }
    }
    napredict(object$na.action, y)
  })
  names <- names(napredict(object$na.action, setNames(nm = row.names(object$frame))))
  structure(
    columns,
    names = paste0("sim_", seq_len(nsim)),
    row.names = names,
    class = "data.frame",
    seed = state
  )
}
