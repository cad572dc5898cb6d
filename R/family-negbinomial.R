# The rows of a help table can't be wrapped.
# nolint start: line_length_linter.

#' Families beyond those of stats
#'
#' Below, \eqn{\mu} is the inverse link of the linear predictor \eqn{\eta}.
#'
#' | Family | Response | Distribution |
#' | --- | --- | --- |
#' | `student()` | numbers with outliers | Student's t, with centre \eqn{\mu}, scale `sigma` and `nu` degrees of freedom |
#' | `lognormal()` | positive numbers | the log is normal, with mean \eqn{\eta} and sd `sigma` |
#' | `Beta()` | numbers between 0 and 1 | mean \eqn{\mu} and variance \eqn{\mu (1 - \mu) / (1 + phi)} |
#' | `negbinomial()` | counts | mean \eqn{\mu} and variance \eqn{\mu + \mu^2 / shape} |
#' | `zero_inflated_poisson()`, `zero_inflated_negbinomial()` | counts | zero with chance `zi`, and otherwise as named |
#' | `cumulative()` | a factor in order, or whole numbers | \eqn{P(y \le k) = F(threshold_k - \eta)} |
#' | `categorical()` | a factor or text | a linear predictor for each category's log odds against the first |
#'
#' @param link A string. `Beta()` and `cumulative()` also take `"probit"` and `"cloglog"`.
#' @return A [family][stats::family] object for [vi_glm()].
#' @examples
#' vi_glm(breaks ~ wool + tension, warpbreaks, negbinomial())
#' vi_glm(gear ~ wt, mtcars, cumulative("probit"))
#' vi_glm(stack.loss ~ ., stackloss, student())
#' @export
negbinomial <- function(link = "log") new_family("negbinomial", link)
# nolint end

negbinomial_rules <- function() {
  list(
    links = "log",
    read = poisson_rules()$read,
    scalars = function(response) list(shape = shape_scalar(response)),
    log_density = function(y, mu, p, weight) weight * density_of("neg_binomial_2", y, mu, p$shape),
    simulate = function(mu, p, weight) rnbinom(length(mu), size = p$shape, mu = mu),
    variance = function(mu, p, weight) mu + mu^2 / p$shape
  )
}
