# Regressions on data that R packages publish, small enough for NUTS.

published <- function(formula, data, package, family = gaussian(), rows = TRUE) {
  data <- as.data.frame(get(data(list = data, package = package, envir = environment())))
  list(formula = formula, data = data[eval(substitute(rows), data), ], family = family)
}

published_models <- list(
  sleepstudy = published(Reaction ~ Days + (Days | Subject), "sleepstudy", "lme4"),
  dyestuff2 = published(Yield ~ (1 | Batch), "Dyestuff2", "lme4"),
  penicillin = published(diameter ~ (1 | plate) + (1 | sample), "Penicillin", "lme4"),
  cbpp = published(
    cbind(incidence, size - incidence) ~ period + (1 | herd),
    "cbpp",
    "lme4",
    binomial()
  ),
  birthwt = published(
    low ~ age + lwt + factor(race) + smoke + ht + ui,
    "birthwt",
    "MASS",
    binomial()
  ),
  separation = published(vs ~ qsec + wt, "mtcars", "datasets", binomial()),
  toenail = published(
    outcome ~ treatment * time + (1 | patientID),
    "toenail",
    "HSAUR3",
    binomial()
  ),
  epil = published(y ~ lbase * trt + lage + V4 + (1 | subject), "epil", "MASS", poisson()),
  grouseticks = published(
    TICKS ~ YEAR + cHEIGHT + (1 | BROOD) + (1 | INDEX) + (1 | LOCATION),
    "grouseticks",
    "lme4",
    poisson()
  ),
  contraception = published(
    use ~ age + I(age^2) + urban + livch + (urban | district),
    "Contraception",
    "mlmRev",
    binomial()
  ),
  salamanders = published(
    count ~ spp + mined + (1 | site),
    "Salamanders",
    "glmmTMB",
    elbo::negbinomial()
  ),
  empty_cell = published(
    count ~ spp * mined + (1 | site),
    "Salamanders",
    "glmmTMB",
    poisson(),
    sample <= 2
  ),
  wine = published(rating ~ temp + contact + (1 | judge), "wine", "ordinal", elbo::cumulative()),
  sleep_gamma = published(Reaction ~ Days + (1 | Subject), "sleepstudy", "lme4", Gamma("log")),
  verbagg = published(
    r2 ~ Anger + Gender + btype + situ + (1 | id) + (1 | item),
    "VerbAgg",
    "lme4",
    binomial()
  )
)
