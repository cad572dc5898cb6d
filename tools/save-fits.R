# Saves a fit of each kind, with what it answers, for test-saved-fits.R. Run it once for each new fit format.
# The files of a released format must never change.
library(elbo)
set.seed(1)
d <- data.frame(x = rnorm(80), g = rep(letters[1:8], 10), h = sample(LETTERS[1:5], 80, TRUE))
eta <- d$x + rnorm(8)[factor(d$g)] + rnorm(5)[factor(d$h)]
d <- transform(
  d,
  y = rnorm(80, eta),
  z = rnorm(80, eta),
  w = rnorm(80, eta),
  count = rpois(80, exp(eta / 2))
)

fits <- list(
  regression = vi_glm(count ~ x + (1 | g), d, poisson()),
  sparse = vi_glm(y ~ (1 | g) + (1 | h), d, control = vi_control(crossed = "sparse")),
  meanfield = suppressWarnings(vi_glm(y ~ 1 + (1 | g), d, approx = "meanfield")),
  smooth = vi_glm(y ~ s(x, k = 4), d),
  graph = vi_glm(y ~ 0 + x, d, prior = b ~ exponential(1)),
  batches = vi_glm(count ~ x, nanoarrow::as_nanoarrow_array_stream(d), poisson()),
  blackbox = vi_blackbox(
    {
      b ~ normal(0, 1)
      y ~ normal(b * x, 2)
    },
    d[c("x", "y")]
  ),
  density = vi_density(function(p) -sum(p^2) / 2, init = c(a = 0)),
  select = vi_select(y ~ x + z + w, d),
  mixture = vi_mixture(~ y + z, d, k = 2),
  factor = vi_factor(~ y + z + w, d)
)

source(file.path("tests", "testthat", "helper-saved-fits.R"))
for (kind in names(fits)) {
  path <- file.path("tests", "testthat", "saved", sprintf("%s-%d.rds", kind, fits[[kind]]$format))
  if (!file.exists(path)) {
    saved <- list(
      fit = fits[[kind]],
      newdata = d[1:5, ],
      answers = saved_answers(fits[[kind]], d[1:5, ])
    )
    saveRDS(saved, path, compress = "xz")
  }
}
