# The functions that users fit each model with today. Each takes a model and fits it.

has_groups <- function(model) !is.null(lme4::findbars(model$formula))

# Point estimates, with default settings.
point_peers <- function(model) {
  name <- model$family$family
  if (!has_groups(model)) {
    return(list(glm = function(m) glm(m$formula, m$family, m$data)))
  }
  switch(
    name,
    cumulative = list(clmm = function(m) ordinal::clmm(m$formula, data = m$data)),
    negbinomial = list(glmmTMB = function(m) {
      glmmTMB::glmmTMB(m$formula, m$data, glmmTMB::nbinom2())
    }),
    list(
      lme4 = function(m) {
        if (name == "gaussian") {
          lme4::lmer(m$formula, m$data)
        } else {
          lme4::glmer(m$formula, m$data, m$family)
        }
      },
      glmmTMB = function(m) glmmTMB::glmmTMB(m$formula, m$data, m$family)
    )
  )
}

# The same at their quickest settings, which skip the checks and the Laplace step over coefficients.
quickest_peers <- function(model) {
  peers <- point_peers(model)
  if (!has_groups(model)) {
    peers$fixest <- function(m) fixest::feglm(m$formula, m$data, m$family, nthreads = 2)
  } else if (model$family$family == "gaussian") {
    peers$lme4 <- function(m) {
      lme4::lmer(m$formula, m$data, control = lme4::lmerControl(calc.derivs = FALSE))
    }
  } else {
    control <- lme4::glmerControl(calc.derivs = FALSE)
    peers$lme4 <- function(m) lme4::glmer(m$formula, m$data, m$family, nAGQ = 0, control = control)
  }
  name <- c(gaussian = "linear", binomial = "binomial")[model$family$family]
  if (has_groups(model) && !is.na(name)) {
    peers$vglmer <- function(m) {
      vglmer::vglmer(m$formula, m$data, unname(name), vglmer::vglmer_control(quiet = TRUE))
    }
  }
  peers
}

# rstanarm's four chains of 2,000 iterations, on two cores. It has no ordinal model with groups.
nuts_peer <- function(model) {
  if (model$family$family == "cumulative") {
    return(list())
  }
  family <- if (model$family$family == "negbinomial") rstanarm::neg_binomial_2() else model$family
  sampler <- if (has_groups(model)) rstanarm::stan_glmer else rstanarm::stan_glm
  list(rstanarm = function(m) {
    sampler(m$formula, data = m$data, family = family, cores = 2, refresh = 0, seed = 1)
  })
}
