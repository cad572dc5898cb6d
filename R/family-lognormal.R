#' @rdname negbinomial
#' @export
lognormal <- function(link = "identity") new_family("lognormal", link)

# Its rows hold log y, which `restore` undoes.
lognormal_rules <- function() {
  list(
    links = "identity",
    scaled = TRUE,
    read = function(y, weights, check) {
      y <- read_numbers(y, check)
      check$values(y, y <= 0, "positive numbers")
      list(y = log(y), weight = weights, start = log(y), log_constant = -weights * log(y))
    },
    restore = exp,
    scalars = function(response) list(sigma = sigma_scalar(response)),
    log_density = function(y, mu, p, weight) weight * density_of("normal", y, mu, p$sigma),
    simulate = function(mu, p, weight) rlnorm(length(mu), mu, p$sigma),
    mean = function(mu, p) exp(mu + p$sigma^2 / 2),
    variance = function(mu, p, weight) expm1(p$sigma^2) * exp(2 * mu + p$sigma^2)
  )
}
