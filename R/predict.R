#' Predict from a regression
#'
#' Posterior means for the fitted rows or for new ones, with intervals that carry the joint
#' uncertainty of all parameters. The same fit always gives the same predictions.
#'
#' Means on the link scale are exact. For up to 1,000 rows everything else comes from draws. For more,
#' it comes from each row's mean, variance and skewness, except in rows that the data say little about.
#'
#' @param object A fit made by [vi_glm()].
#' @param newdata A data frame, or `NULL` for the fitted rows. A row with a missing predictor gives
#'   `NA`. An offset is evaluated again in it, as are trials and weights for a prediction interval.
#' @param type A string: `"link"` for the linear predictor, or `"response"` for the mean of the
#'   response. For the binomial family that is a proportion. For the cumulative and categorical
#'   families it is each category's probability.
#' @param re.form `NULL` to use all group terms, `NA` or `~0` for none, or a formula of those to use.
#' @param allow.new.levels `TRUE` or `FALSE`: whether `newdata` may have levels of a grouping factor
#'   that the fit has not seen. Their effect is zero in the mean, and a fresh draw in intervals.
#' @param interval A string: `"none"`, `"credible"` for the mean, or `"prediction"` for a new
#'   response. The last is always on the response scale, and has no bounds for a row of weight zero.
#' @param level A number between 0 and 1: the probability in each central interval.
#' @param se.fit `TRUE` or `FALSE`: whether to return posterior sds too.
#' @param na.action A function: what to do with rows of `newdata` that lack a predictor.
#' @param ... Not used.
#' @return A vector with an element for each row. With an interval, a matrix with the columns `fit`,
#'   `lwr` and `upr`. Category probabilities add a dimension, after that of the rows. With `se.fit`,
#'   a list of that `fit` and of `se.fit`. `fitted()` gives the fitted rows' means on the response
#'   scale.
#' @examples
#' fit <- vi_glm(weight ~ Time + (Time | Chick), ChickWeight)
#' new <- data.frame(Time = 21, Chick = c("1", "a new chick"))
#' predict(fit, new, allow.new.levels = TRUE, interval = "credible")
#' predict(fit, new, allow.new.levels = TRUE, interval = "prediction")
#' @export
predict.elbo_glm <- function(
  object,
  newdata = NULL,
  type = c("link", "response"),
  re.form = NULL,
  allow.new.levels = FALSE,
  interval = c("none", "credible", "prediction"),
  level = 0.95,
  se.fit = FALSE,
  na.action = na.pass,
  ...
) {
  check_no_dots(...)
  interval <- check_choice(interval, c("none", "credible", "prediction"))
  request <- list(
    response = check_choice(type, c("link", "response")) == "response" || interval == "prediction",
    interval = interval,
    bounds = interval_bounds(check_probability(level)),
    sd = check_flag(se.fit)
  )
  rows <- prediction_rows(object, newdata, re.form, check_flag(allow.new.levels))
  rows$shifted <- request$response || !is_ordinal(object)
  if (interval == "prediction") {
    if (!is.null(object$response$categories)) {
      refuse(
        c(
          "A response of categories has no prediction interval.",
          i = 'Use {.code type = "response"} for their probabilities.'
        ),
        "bad_argument"
      )
    }
    rows$weight <- prediction_weights(object, newdata, length(rows$complete))[rows$complete]
  }
  if (
    !all(rows$complete) &&
      inherits(attr(match.fun(na.action)(data.frame(x = c(0, NA))), "na.action"), "omit")
  ) {
    rows[c("names", "complete")] <- list(rows$names[rows$complete], rep(TRUE, rows$size))
  }
  summaries <- summarise_rows(object, rows, request)
  if (!all(vapply(summaries, function(each) all(is.finite(each[, "fit"])), NA))) {
    refuse(
      c(
        "Some posterior means are too large to compute, and may not exist.",
        i = 'Transform {.code type = "link"} for a typical value.'
      ),
      c("overflow", "numerical_failure")
    )
  }
  arrange <- function(statistics) {
    values <- arrange_predictions(summaries, statistics, rows)
    if (is.null(newdata)) napredict(object$na.action, values) else values
  }
  fit <- arrange(c("fit", if (interval != "none") c("lwr", "upr")))
  if (se.fit) list(fit = fit, se.fit = arrange("sd")) else fit
}

# Puts the incomplete rows back, and drops the dimensions that have one element.
arrange_predictions <- function(summaries, statistics, rows) {
  names <- list(as.character(rows$names), names(summaries), statistics)
  values <- array(NA_real_, c(length(rows$complete), length(summaries), length(statistics)))
  for (k in seq_along(summaries)) {
    values[rows$complete, k, ] <- summaries[[k]][, statistics]
  }
  kept <- c(TRUE, dim(values)[-1] > 1)
  if (sum(kept) == 1) {
    setNames(as.vector(values), names[[1]])
  } else {
    array(values, dim(values)[kept], names[kept])
  }
}

#' @rdname predict.elbo_glm
#' @export
fitted.elbo_glm <- function(object, ...) predict(object, type = "response", ...)
