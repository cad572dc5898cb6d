#' @rdname negbinomial
#' @export
student <- function(link = "identity") new_family("student", link)

student_rules <- function() {
  list(
    links = "identity",
    scaled = TRUE,
    read = function(y, weights, check) {
      y <- read_numbers(y, check)
      list(y = y, weight = weights, start = y)
    },
    scalars = function(response) {
      list(
        sigma = sigma_scalar(response),
        nu = family_scalar(quote(gamma(2, 0.1)), "nu - 1 ~ gamma(2, 0.1)", 8, ends = c(1, Inf))
      )
    },
    log_density = function(y, mu, p, weight) weight * density_of("student_t", y, p$nu, mu, p$sigma),
    simulate = function(mu, p, weight) mu + p$sigma * rt(length(mu), p$nu),
    variance = function(mu, p, weight) p$sigma^2 * p$nu / pmax(p$nu - 2, 0)
  )
}
