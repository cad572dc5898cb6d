#' Families beyond those of stats
#'
#' `negbinomial()` is for counts with mean \eqn{\mu} and variance \eqn{\mu + \mu^2 / shape}.
#' `cumulative()` is for ordered categories, with \eqn{P(y \le k) = F(threshold_k - \eta)}. Its
#' response is a factor, whose levels give the order, or whole numbers.
#'
#' @param link A string: `"log"` for `negbinomial()`; `"logit"`, `"probit"` or `"cloglog"` for
#'   `cumulative()`.
#' @return A [family][stats::family] object for [vi_glm()].
#' @examples
#' vi_glm(breaks ~ wool + tension, warpbreaks, negbinomial())
#' vi_glm(gear ~ wt, mtcars, cumulative("probit"))
#' @export
negbinomial <- function(link = "log") new_family("negbinomial", link)

negbinomial_rules <- function() {
  list(
    links = "log",
    read = poisson_rules()$read,
    parameters = function(values, response) cbind(shape = values[, 1]^-2),
    simulate = function(mean, parameters, weight) {
      rnbinom(length(mean), size = parameters[, "shape"], mu = mean)
    }
  )
}
