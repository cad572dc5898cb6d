#' @rdname negbinomial
#' @export
Beta <- function(link = "logit") new_family("Beta", link)

beta_rules <- function() {
  list(
    links = c("logit", "probit", "cloglog"),
    read = function(y, weights, check) {
      y <- read_numbers(y, check)
      check$values(y, y <= 0 | y >= 1, "numbers strictly between 0 and 1")
      list(y = y, weight = weights, start = 0.7 * qlogis(0.01 + 0.98 * y))
    },
    scalars = function(response) list(phi = shape_scalar(response, "phi")),
    log_density = function(y, mu, p, weight) {
      weight * density_of("beta", y, mu * p$phi, (1 - mu) * p$phi)
    },
    simulate = function(mu, p, weight) rbeta(length(mu), mu * p$phi, (1 - mu) * p$phi),
    variance = function(mu, p, weight) mu * (1 - mu) / (1 + p$phi)
  )
}
