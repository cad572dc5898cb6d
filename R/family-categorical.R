#' @rdname negbinomial
#' @export
categorical <- function(link = "logit") new_family("categorical", link)

categorical_rules <- function() {
  list(
    links = "logit",
    read = function(y, weights, check) {
      read_categories(if (is.character(y)) factor(y) else y, weights, check)
    },
    probabilities = function(etas, p, family) {
      log_total <- Reduce(function(sum, eta) elementwise("log_add_exp", sum, eta), etas, 0)
      lapply(c(0, etas), function(eta) exp(eta - log_total))
    }
  )
}

is_categorical <- function(fit) fit$family$family == "categorical"

# A categorical fit has a *component* for each category but the first, with its own coefficients and
# group terms. Any other fit is its own only component. This calls f(component, sample) for each, where
# the component is a fit of one linear predictor and both hold only its share of the draws.
by_component <- function(fit, sample, f) {
  if (is.null(fit$components)) {
    return(list(f(fit, sample)))
  }
  share <- function(draws, k) {
    rows <- function(x) {
      x[
        seq(
          to = k * nrow(x) / length(fit$components),
          length.out = nrow(x) / length(fit$components)
        ),
        ,
        drop = FALSE
      ]
    }
    if (!is.null(draws)) {
      replace(draws, c("theta", "globals"), lapply(draws[c("theta", "globals")], rows))
    }
  }
  lapply(seq_along(fit$components), function(k) {
    component <- replace(fit, names(fit$components[[k]]), fit$components[[k]])
    component$components <- NULL
    component$posterior <- share(fit$posterior, k)
    f(component, share(sample, k))
  })
}

bind_components <- function(fit, sample, f) do.call(cbind, by_component(fit, sample, f))
