# What a saved fit must go on answering. tools/save-fits.R records it.
saved_answers <- function(fit, newdata) {
  withr::local_seed(1)
  list(
    summary = summary(fit)$parameters,
    elbo = elbo(fit),
    predictions = switch(
      class(fit)[1],
      elbo_model = colMeans(posterior_predict(fit, newdata, ndraws = 4000)),
      elbo_blackbox = NULL,
      elbo_mixture = predict(fit, newdata, type = "prob"),
      predict(fit, newdata)
    )
  )
}
