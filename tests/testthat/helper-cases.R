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
