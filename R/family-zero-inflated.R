#' @rdname negbinomial
#' @export
zero_inflated_poisson <- function(link = "log") new_family("zero_inflated_poisson", link)

#' @rdname negbinomial
#' @export
zero_inflated_negbinomial <- function(link = "log") new_family("zero_inflated_negbinomial", link)

zero_inflated_poisson_rules <- function() zero_inflated(poisson_rules())

zero_inflated_negbinomial_rules <- function() zero_inflated(negbinomial_rules())

zero_inflated <- function(count) {
  list(
    links = "log",
    read = count$read,
    scalars = function(response) {
      zi <- family_scalar(quote(uniform(0, 1)), "uniform(0, 1)", 0.1, ends = 0:1)
      c(if (!is.null(count$scalars)) count$scalars(response), list(zi = zi))
    },
    log_density = function(y, mu, p, weight) {
      excess <- log(p$zi) + ifelse(y == 0, 0, -Inf)
      weight * elementwise("log_add_exp", excess, log1p(-p$zi) + count$log_density(y, mu, p, 1))
    },
    simulate = function(mu, p, weight) count$simulate(mu, p, weight) * (runif(length(mu)) > p$zi),
    mean = function(mu, p) (1 - p$zi) * mu,
    variance = function(mu, p, weight) (1 - p$zi) * (count$variance(mu, p, weight) + p$zi * mu^2)
  )
}
