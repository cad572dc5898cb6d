# Models whose posteriors are in reference/, from long runs of NUTS by tools/nuts/make-references.R.
# Each is a function, so that its data are made only when it is used.

model_case <- function(formula, data, family = gaussian()) {
  data <- as.data.frame(data)
  if (is.null(data[["w"]])) {
    data$w <- 1
  }
  list(formula = formula, data = data, family = family)
}

# Binary rows in groups of one or two, inside sites of five groups.
nested_pairs <- function(groups, sd_group, sd_site) {
  group <- rep(seq_len(groups), sample(2, groups, replace = TRUE))
  site <- (group + 4) %/% 5
  x <- rnorm(length(group))
  eta <- x - 1 + rnorm(groups, sd = sd_group)[group] + rnorm(groups / 5, sd = sd_site)[site]
  data.frame(group, site, x, y = rbinom(length(x), 1, plogis(eta)))
}

# `width - 1` slopes that vary by group, as does the intercept.
varying_slopes <- function(groups, each, width, respond) {
  group <- rep(seq_len(groups), each = each)
  x <- matrix(rnorm(length(group) * (width - 1), mean = 1), ncol = width - 1)
  effects <- matrix(rnorm(groups * width, sd = 0.5), groups) + rnorm(groups, sd = 0.3)
  data.frame(group, x = x, y = respond(rowSums(cbind(1, x - 1) * (effects[group, ] + 0.2))))
}

reference_cases <- lapply(
  list(
    slopes = function() model_case(Reaction ~ Days + (Days | Subject), lme4::sleepstudy),
    few_crossed = function() model_case(diameter ~ (1 | plate) + (1 | sample), lme4::Penicillin),
    precisions = function() {
      model_case(distance ~ age + (age || Subject), transform(nlme::Orthodont, w = age^2 / 10))
    },
    five_slopes = function() {
      model_case(
        y ~ x.1 + (x.1 + x.2 + x.3 + x.4 | group),
        varying_slopes(25, 12, 5, function(eta) rnorm(300, eta))
      )
    },
    separation = function() {
      model_case(
        setosa ~ Petal.Length + Sepal.Width,
        transform(iris, setosa = Species == "setosa"),
        binomial()
      )
    },
    cloglog = function() {
      model_case(
        cbind(incidence, size - incidence) ~ period + (1 | herd),
        lme4::cbpp,
        binomial("cloglog")
      )
    },
    probit = function() model_case(y ~ trt + week + (1 | ID), MASS::bacteria, binomial("probit")),
    binary_pairs = function() model_case(y ~ x + (1 | group), nested_pairs(300, 3, 0), binomial()),
    nested_binary = function() {
      model_case(y ~ x + (1 | site) + (1 | group), nested_pairs(400, 2, 2), binomial())
    },
    crossed_binary = function() {
      data <- data.frame(a = rep(1:60, 6), b = sample(rep(1:60, 6)), x = rnorm(360))
      data$y <- rbinom(360, 1, plogis(data$x / 2 + rnorm(60, sd = 1.3)[data$a] + rnorm(60)[data$b]))
      model_case(y ~ x + (1 | a) + (1 | b), data, binomial())
    },
    binary_slopes = function() {
      data <- varying_slopes(100, 5, 2, function(eta) rbinom(500, 1, plogis(3 * eta - 2)))
      model_case(y ~ x + (x | group), data, binomial())
    },
    four_count_slopes = function() {
      data <- varying_slopes(30, 10, 4, function(eta) rpois(300, exp(eta)))
      model_case(y ~ x.1 + (x.1 + x.2 + x.3 | group), data, poisson())
    },
    three_levels = function() {
      model_case(
        TICKS ~ YEAR + cHEIGHT + (1 | BROOD) + (1 | INDEX) + (1 | LOCATION),
        lme4::grouseticks,
        poisson()
      )
    },
    no_events = function() {
      data <- transform(InsectSprays, count = count * !spray %in% c("A", "D"), hours = rep(1:3, 24))
      model_case(count ~ spray + offset(log(hours)), data, poisson())
    },
    overdispersed = function() {
      model_case(y ~ lbase + trt + (1 | subject), MASS::epil, negbinomial())
    },
    gamma = function() {
      model_case(
        Reaction ~ Days + (1 | Subject),
        transform(lme4::sleepstudy, w = 1 + Days %% 3),
        Gamma("log")
      )
    },
    ordinal = function() {
      model_case(
        Sat ~ Infl + Cont + (1 | Type),
        transform(MASS::housing, w = ceiling(Freq / 4)),
        cumulative("probit")
      )
    }
  ),
  function(make) function() withr::with_seed(1, make())
)

# Cases for tools/nuts/priors.stan. `stan` tells that program what `prior` tells vi_glm().
prior_case <- function(formula, data, family = gaussian(), prior = NULL, ...) {
  c(model_case(formula, data, family), list(prior = prior, stan = list(...)))
}

standard_births <- function() {
  data.frame(
    low = MASS::birthwt$low,
    scale(MASS::birthwt[c("age", "lwt", "smoke", "ptl", "ht", "ui", "ftv")])
  )
}

prior_cases <- list(
  student = function() prior_case(Reaction ~ Days + (1 | Subject), lme4::sleepstudy, student()),
  outliers = function() prior_case(calls ~ year, MASS::phones, student()),
  lognormal = function() prior_case(weight ~ Time + Diet + (1 | Chick), ChickWeight, lognormal()),
  beta = function() prior_case(I(Agriculture / 100) ~ Education + Examination, swiss, Beta()),
  beta_groups = function() prior_case(I(uptake / 50) ~ log(conc) + Type + (1 | Plant), CO2, Beta()),
  zero_poisson = function() {
    prior_case(count ~ mined + (1 | site), glmmTMB::Salamanders, zero_inflated_poisson())
  },
  zero_negbinomial = function() {
    prior_case(Days ~ Eth + Sex + Age, MASS::quine, zero_inflated_negbinomial())
  },
  categorical = function() prior_case(Species ~ Sepal.Length + Sepal.Width, iris, categorical()),
  categorical_groups = function() {
    prior_case(
      resp ~ Gender + (1 | item),
      subset(lme4::VerbAgg, as.integer(id) <= 25),
      categorical()
    )
  },
  normal_prior = function() {
    prior_case(
      low ~ . - w,
      standard_births(),
      binomial(),
      list(b_age ~ normal(0.5, 0.1)),
      kind = c(1, 0, 0, 0, 0, 0, 0),
      location = 0.5,
      spread = 0.1
    )
  },
  heavy_prior = function() {
    prior_case(
      low ~ . - w,
      standard_births(),
      binomial(),
      list(b ~ student_t(3, 0, 0.2)),
      kind = 2,
      spread = 0.2
    )
  },
  conflicting_prior = function() {
    prior_case(
      Reaction ~ Days + (1 | Subject),
      lme4::sleepstudy,
      prior = list(b ~ student_t(3, 0, 0.3)),
      kind = 2,
      spread = 0.3
    )
  },
  bounded_prior = function() {
    prior_case(
      low ~ . - w,
      standard_births(),
      binomial(),
      list(b ~ normal(0, 1, lower = 0)),
      kind = 3
    )
  },
  horseshoe = function() {
    prior_case(
      low ~ . - w,
      standard_births(),
      binomial(),
      list(b ~ horseshoe(scale_global = 0.3, scale_slab = 2)),
      kind = 4,
      spread = 0.3
    )
  },
  scale_priors = function() {
    prior <- list(sd ~ exponential(0.2), cor ~ lkj_corr(3), sigma ~ exponential(0.5))
    prior_case(
      Reaction ~ Days + (Days | Subject),
      lme4::sleepstudy,
      prior = prior,
      scale_rate = 0.2,
      lkj_shape = 3,
      sigma_rate = 0.5
    )
  },
  smooth = function() prior_case(accel ~ s(times), MASS::mcycle),
  binary_smooth = function() prior_case(type ~ bmi + s(age, k = 6), MASS::Pima.tr, binomial())
)
