# Turns a description of a model into a design. Only a design's `fit` calls the package.
#
# A design is a list of:
#   simulate()               the `data`, and the `truth` as a matrix of one named row
#   usable(data)             whether the model can be fitted to such data at all
#   fit(data, ...)           the package's fit
#   log_likelihood(p, data)  of some rows, for each row of parameters in `p`
#   log_weight(p, data)      optional: takes draws from the fit's prior to the simulation's
#   exact(data)              optional: the exact posterior's means and sds

# The fit and the simulation read the same call, such as `gamma(4, 2)`, so they can't drift apart.
plain_priors <- list(
  normal = function(mu, sigma, lower = -Inf) {
    list(
      draw = function() qnorm(runif(1, pnorm(lower, mu, sigma), 1), mu, sigma),
      log_density = function(x) dnorm(x, mu, sigma, log = TRUE)
    )
  },
  student_t = function(nu, mu, sigma, lower = -Inf) {
    list(
      draw = function() mu + sigma * qt(runif(1, pt((lower - mu) / sigma, nu), 1), nu),
      log_density = function(x) dt((x - mu) / sigma, nu, log = TRUE)
    )
  },
  gamma = function(shape, rate, lower = 0) {
    list(
      draw = function() qgamma(runif(1, pgamma(lower, shape, rate), 1), shape, rate),
      log_density = function(x) dgamma(x, shape, rate, log = TRUE)
    )
  },
  exponential = function(rate) plain_priors$gamma(1, rate),
  beta = function(a, b) list(draw = function() rbeta(1, a, b)),
  # Of two effects' correlation.
  lkj_corr = function(eta) list(draw = function() 2 * rbeta(1, eta, eta) - 1)
)

plain_prior <- function(call) eval(call, plain_priors)

# The probabilities of each category, as a list, from the parameters `p` and the linear predictors.
ordinal_chances <- function(eta, p) {
  below <- lapply(1:3, function(k) plogis(p[, sprintf("b_Intercept[%d]", k)] - eta[[1]]))
  Map(`-`, c(below, 1), c(0, below))
}

categorical_chances <- function(eta, p) {
  odds <- c(1, lapply(eta, exp))
  lapply(odds, `/`, Reduce(`+`, odds))
}

# An empty category would change the model's parameters.
of_categories <- function(chances, labels) {
  list(
    draw = function(eta, p, n) {
      table <- do.call(cbind, lapply(chances(eta, p), c))
      factor(labels[apply(table, 1, function(row) sample(length(row), 1, prob = row))], labels)
    },
    log_density = function(y, eta, p) {
      chosen <- Map(function(chance, label) chance * (y == label), chances(eta, p), labels)
      log(Reduce(`+`, chosen))
    },
    usable = function(y) all(labels %in% y)
  )
}

# `arguments` gives those of R's random and density functions from the linear predictor.
of_stats <- function(random, density, arguments, usable = function(y) TRUE) {
  list(
    draw = function(eta, p, n) do.call(random, c(n, arguments(c(eta[[1]]), p))),
    log_density = function(y, eta, p) {
      do.call(density, c(list(y), arguments(eta[[1]], p), log = TRUE))
    },
    usable = usable
  )
}

with_excess_zeros <- function(count) {
  list(
    draw = function(eta, p, n) count$draw(eta, p, n) * (runif(n) > p[, "zi"]),
    log_density = function(y, eta, p) {
      log(p[, "zi"] * (y == 0) + (1 - p[, "zi"]) * exp(count$log_density(y, eta, p)))
    },
    usable = count$usable
  )
}

inverse_links <- list(logit = plogis, probit = pnorm, cloglog = function(eta) -expm1(-exp(eta)))

plain_family <- function(name, link, trials) {
  switch(
    name,
    gaussian = of_stats(rnorm, dnorm, function(eta, p) list(eta, p[, "sigma"])),
    lognormal = of_stats(rlnorm, dlnorm, function(eta, p) list(eta, p[, "sigma"])),
    student = of_stats(
      function(n, mu, sigma, nu) mu + sigma * rt(n, nu),
      function(y, mu, sigma, nu, log) dt((y - mu) / sigma, nu, log = TRUE) - base::log(sigma),
      function(eta, p) list(eta, p[, "sigma"], p[, "nu"])
    ),
    binomial = of_stats(rbinom, dbinom, function(eta, p) list(trials, inverse_links[[link]](eta))),
    poisson = of_stats(rpois, dpois, function(eta, p) list(exp(eta))),
    negbinomial = of_stats(rnbinom, dnbinom, function(eta, p) list(p[, "shape"], mu = exp(eta))),
    Gamma = of_stats(rgamma, dgamma, function(eta, p) list(p[, "shape"], p[, "shape"] / exp(eta))),
    Beta = of_stats(
      rbeta,
      dbeta,
      function(eta, p) list(p[, "phi"] * plogis(eta), p[, "phi"] * plogis(-eta)),
      # A draw can round to an end.
      function(y) all(y > 0 & y < 1)
    ),
    zero_inflated_poisson = with_excess_zeros(plain_family("poisson")),
    zero_inflated_negbinomial = with_excess_zeros(plain_family("negbinomial")),
    cumulative = of_categories(ordinal_chances, 1:4),
    categorical = of_categories(categorical_chances, c("a", "b", "c"))
  )
}

threshold_sd <- 1.5

# Thresholds take only their default prior, which depends on the data, so nothing can be simulated
# from it. They are simulated as sorted normals, and the draws are weighted by the ratio of that prior
# to the documented default. The default is the wider, so the weights are bounded.
threshold_log_weight <- function(p, data) {
  thresholds <- t(p[, sprintf("b_Intercept[%d]", 1:3)])
  at_means <- thresholds - rep(mean(data$x) * p[, "b_x"], each = 3)
  centres <- qlogis(cumsum(table(data$y))[1:3] / nrow(data))
  colSums(
    dnorm(thresholds, 0, threshold_sd, log = TRUE) - dnorm(at_means, centres, 2.5, log = TRUE)
  )
}

# The effects of one factor on one linear predictor, and their scales, named as in the draws.
draw_effects <- function(group, levels, terms, priors) {
  sds <- replicate(length(terms), priors$sd$draw())
  z <- matrix(rnorm(levels * length(terms)), levels)
  values <- setNames(sds, sprintf("sd_%s__%s", group, terms))
  if (length(terms) == 2) {
    rho <- priors$cor$draw()
    z[, 2] <- rho * z[, 1] + sqrt(1 - rho^2) * z[, 2]
    values[sprintf("cor_%s__%s__%s", group, terms[1], terms[2])] <- rho
  }
  c(values, setNames(c(z) * sds[col(z)], sprintf("r_%s[%d,%s]", group, row(z), terms[col(z)])))
}

# y ~ x + (1 | g), with `each` rows in each of the `groups`. The dots are priors. One for `cor` adds a
# correlated slope, and `crossed` makes a row's place in its group a second factor. A given `x` is
# that of every group. Otherwise it is drawn with mean 1, so that centring it by mistake would show.
regression <- function(
  name,
  groups,
  each,
  ...,
  link = NULL,
  trials = 1,
  x = NULL,
  crossed = FALSE,
  exact = NULL
) {
  calls <- modifyList(
    alist(b_Intercept = normal(0, 1), b = normal(0, 0.5)),
    eval(substitute(alist(...)))
  )
  priors <- lapply(calls, plain_prior)
  family <- plain_family(name, link, trials)
  ordinal <- name == "cumulative"
  prefixes <- if (name == "categorical") c("b_", "c_") else ""
  terms <- c("Intercept", if (!is.null(calls$cor)) "x")
  levels <- c(g = groups, h = if (crossed) each)
  intercepts <- if (!ordinal) paste0("b_", prefixes, "Intercept")

  draw_parameters <- function() {
    values <- vapply(
      priors[setdiff(names(priors), c("b_Intercept", "b", "sd", "cor"))],
      function(prior) prior$draw(),
      0
    )
    values[intercepts] <- vapply(intercepts, function(each) priors$b_Intercept$draw(), 0)
    if (ordinal) {
      values[sprintf("b_Intercept[%d]", 1:3)] <- sort(rnorm(3, 0, threshold_sd))
    }
    for (prefix in prefixes) {
      values[paste0("b_", prefix, "x")] <- priors$b$draw()
      for (group in names(levels)) {
        values <- c(values, draw_effects(group, levels[[group]], paste0(prefix, terms), priors))
      }
    }
    t(values)
  }

  # For each linear predictor, a matrix of draws by rows.
  predictors <- function(p, data) {
    lapply(prefixes, function(prefix) {
      columns <- list(Intercept = 1, x = rep(data$x, each = nrow(p)))
      eta <- outer(p[, paste0("b_", prefix, "x")], data$x)
      if (!ordinal) {
        eta <- eta + p[, paste0("b_", prefix, "Intercept")]
      }
      for (group in names(levels)) {
        for (term in terms) {
          effects <- p[, sprintf("r_%s[%d,%s%s]", group, data[[group]], prefix, term), drop = FALSE]
          eta <- eta + effects * columns[[term]]
        }
      }
      eta
    })
  }

  formula <- reformulate(
    c("x", sprintf("(%s | %s)", if (length(terms) == 2) "1 + x" else "1", names(levels))),
    if (trials > 1) bquote(cbind(y, .(trials) - y)) else "y"
  )
  stated <- c(
    calls[names(calls) != "b_Intercept"],
    sapply(intercepts, function(each) calls$b_Intercept)
  )
  prior <- unname(Map(
    function(left, right) eval(call("~", as.name(left), right)),
    names(stated),
    stated
  ))

  list(
    size = sprintf("%d × %d", groups, each),
    scale = deparse(calls$sd),
    simulate = function() {
      truth <- draw_parameters()
      n <- groups * each
      data <- data.frame(
        g = rep(seq_len(groups), each = each),
        h = seq_len(each),
        x = x %||% rnorm(n, 1)
      )
      data$y <- family$draw(predictors(truth, data), truth, n)
      list(data = data, truth = truth[, is_watched(colnames(truth)), drop = FALSE])
    },
    usable = function(data) family$usable(data$y),
    fit = function(data, ...) {
      elbo::vi_glm(formula, data, do.call(name, as.list(link)), prior = prior, ...)
    },
    log_likelihood = function(p, data) {
      rows <- data[data$g <= watched_levels & data$h <= watched_levels, ]
      densities <- family$log_density(rep(rows$y, each = nrow(p)), predictors(p, rows), p)
      rowSums(matrix(densities, nrow(p)))
    },
    log_weight = if (ordinal) threshold_log_weight,
    exact = if (!is.null(exact)) exact(priors, link = link, trials = trials, x = x),
    methods = c("default", if (!is.null(exact)) c("uncorrected", "meanfield"))
  )
}

# `simulate` returns the data and a named vector of parameters.
blackbox <- function(size, model, simulate, log_likelihood, exact = NULL) {
  model <- substitute(model)
  list(
    size = size,
    scale = "",
    simulate = function() {
      made <- simulate()
      list(data = made$data, truth = t(made$truth[is_watched(names(made$truth))]))
    },
    usable = function(data) TRUE,
    fit = function(data, ...) do.call(elbo::vi_blackbox, list(model, data, ...)),
    log_likelihood = log_likelihood,
    exact = exact,
    methods = "default"
  )
}

# Groups are exchangeable, so the first few stand for all.
watched_levels <- 3

is_effect <- function(names) grepl("^(r_|u\\[)", names)

is_watched <- function(names) {
  !is_effect(names) | grepl(sprintf("\\[[1-%d][],]", watched_levels), names)
}

`%||%` <- function(value, otherwise) if (is.null(value)) otherwise else value
