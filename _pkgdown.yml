destination: site

template:
  bootstrap: 5

reference:
  - title: Fit a model
    contents:
      - vi_glm
      - vi_blackbox
      - vi_density
      - vi_select
      - vi_mixture
      - vi_factor
  - title: Specify a model
    contents:
      - negbinomial
      - prior_summary
      - elbo_language
      - vi_control
      - vi_shards
  - title: Summarise a fit
    contents:
      - summary.elbo_fit
      - plot.elbo_fit
      - posterior_interval
      - as_draws.elbo_fit
      - tidy.elbo_glm
  - title: Check and compare
    contents:
      - vi_diagnostics
      - pp_check.elbo_fit
      - loo.elbo_fit
  - title: Predict and simulate
    contents:
      - predict.elbo_glm
      - posterior_predict
      - simulate.elbo_glm
  - title: Parts of a regression
    contents:
      - fixef.elbo_glm
      - formula.elbo_glm
  - title: Use selections, mixtures and factors
    contents:
      - inclusion
      - predict.elbo_mixture
      - predict.elbo_factor

articles:
  - title: Fit models
    navbar: ~
    contents:
      - elbo
      - multilevel
      - own-model
      - latent
  - title: Understand a fit
    navbar: Understand a fit
    contents:
      - how-it-works
      - trust
