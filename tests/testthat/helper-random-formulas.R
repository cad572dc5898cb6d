# Random calls of the functions that take a formula. Each returns the `call`, as text, and its `response`.

# One of the `usual`, or now and then one of the `wrong`.
mostly <- function(usual, wrong, chance = 0.05) any_of(if (happens(chance)) wrong else usual)

call_text <- function(name, ...) sprintf("%s(%s)", name, toString(c(...)))

now_and_then <- function(chance, name, value) if (happens(chance)) paste(name, "=", value)

random_responses <- list(
  real = function(eta, n) eta + rt(length(eta), one_of(2, 30)),
  positive = function(eta, n) rgamma(length(eta), 3, 3 / exp(eta)),
  share = function(eta, n) plogis(eta / 2 + rnorm(length(eta))),
  binary = function(eta, n) rbinom(length(eta), 1, plogis(eta)),
  successes = function(eta, n) rbinom(length(eta), n, plogis(eta)),
  count = function(eta, n) rnbinom(length(eta), 3, mu = exp(eta)) * (runif(length(eta)) > 0.1),
  grade = function(eta, n) cut(eta + rlogis(length(eta)), c(-Inf, -1, 1, Inf), c("lo", "mid", "hi"))
)

# Each family, with the kind of response that it takes. Those that always take the slower black-box route
# are rarer.
random_family <- function() {
  link <- function(name) sprintf('%s("%s")', name, one_of("logit", "logit", "probit", "cloglog"))
  families <- list(
    c("gaussian()", "real"),
    c(link("binomial"), "binary"),
    c(link("binomial"), "successes"),
    c("poisson()", "count"),
    c("negbinomial()", "count"),
    c('Gamma("log")', "positive"),
    c("lognormal()", "positive"),
    c(link("Beta"), "share"),
    c(link("cumulative"), "grade"),
    c("zero_inflated_poisson()", "count"),
    c("zero_inflated_negbinomial()", "count"),
    c("student()", "real"),
    c("categorical()", "grade")
  )
  family <- families[[sample.int(13, 1, prob = c(8, 4, 2, 4, 2, 2, 2, 2, 2, 1, 1, 1, 1))]]
  family[1] <- mostly(family[1], c("Gamma", '"tweedie"', "mean", 'poisson("sqrt")', "NULL"), 0.01)
  family[2] <- mostly(family[2], names(random_responses), 0.03)
  family
}

random_fixed_term <- function() {
  mostly(
    c(
      "x",
      "x",
      "x",
      "z",
      "z",
      "f",
      "f",
      "b",
      "u",
      "x * f",
      "x:z",
      "f:b",
      "f / x",
      "(x + z)^2",
      "I(x^2)",
      "log(u)",
      "poly(z, 2)",
      "scale(x)",
      "factor(h)",
      "cut(z, 3)",
      "splines::ns(z, 2)",
      "I(x > 0)",
      "0",
      "1",
      ".",
      "offset(log(u))",
      "offset(z)"
    ),
    c(
      "absent",
      "log(x)",
      "1 / x",
      "I(1 / k)",
      "poly(h, 9)",
      "y",
      "x^z",
      "2",
      '"x"',
      "x[1:3]",
      "I(1)",
      "nowhere(x)",
      "offset(f)",
      "offset()",
      "x:y",
      "g:h:f",
      "-x",
      "NULL",
      "(z ~ x)",
      "mean"
    ),
    0.04
  )
}

random_group_term <- function() {
  mostly(
    c(
      "(1 | g)",
      "(1 | g)",
      "(1 | g)",
      "(1 | h)",
      "(1 | h)",
      "(x | g)",
      "(x || g)",
      "(0 + z | h)",
      "(1 | g / h)",
      "(1 | g:f)",
      "(b | h)",
      "(1 | factor(k))"
    ),
    c(
      "(1 | 1)",
      "(0 | g)",
      "(g | g)",
      "(1 | x)",
      "x:(1 | g)",
      "(1 | g | h)",
      "(. | g)",
      "(1 | .)",
      "(y | g)",
      "(1 | y)",
      "(s(x) | g)",
      "(offset(z) | g)",
      "(1 | g + h)",
      "ar1(x | g)",
      "(2 | g)",
      '(1 | "g")',
      "(1 | poly(z, 2))"
    ),
    0.1
  )
}

random_smooth <- function() {
  mostly(
    c(
      "s(x)",
      "s(z, k = 4)",
      "s(x, k = 5)",
      's(z, bs = "cr", k = 4)',
      "s(z, by = f, k = 4)",
      "s(x, by = u, k = 4)",
      "t2(x, z, k = 3)",
      's(g, bs = "re")',
      "s(log(u), k = 4)"
    ),
    c(
      "s()",
      "s(f)",
      "s(x, k = 1)",
      "s(x, k = absent)",
      "te(x, z)",
      's(x, bs = "none")',
      "s(x):f",
      "s(x, x)",
      "s(z, k = 4, fx = TRUE)",
      's(x, f, bs = "fs", k = 3)',
      "s(.)",
      "s(y, k = 4)",
      "s(1)"
    ),
    0.15
  )
}

random_prior <- function(terms, family) {
  scale <- function() mostly(c("1", "0.1", "10"), c("1e-12", "1e12", "1e-300", "1e300"), 0.1)
  real <- c("normal(0, %s)", "normal(3, %s)", "student_t(3, 0, %s)", "cauchy(0, %s)")
  positive <- c(
    "exponential(%s)",
    "normal(0, %s)",
    "gamma(2, %s)",
    "lognormal(0, %s)",
    "uniform(0, %s)",
    "inv_gamma(2, %s)"
  )
  rare <- c("horseshoe(1, %s)", "normal(0, %s, lower = 0)", "flat()", "double_exponential(0, %s)")
  wrong <- c(
    "normal(0)",
    "normal(0, -1)",
    "poisson(1)",
    "normal(0, absent)",
    "lkj(2)",
    "3",
    "normal(1:2, 1)",
    "normal(0, 1, lower = NA)",
    'normal(0, 1, upper = "a")',
    "uniform(-2, -1)",
    "normal(NULL, 1)",
    "normal(0, 1, lower = 50)",
    "horseshoe(0)"
  )
  has <- function(pattern, text = terms) any(grepl(pattern, text))
  targets <- c(
    "b",
    "b_Intercept",
    if ("x" %in% terms) "b_x",
    if (has("[|]")) c("sd", "sd"),
    if (has("[xb] [|] ")) "cor",
    if (has("^(s|t2)[(]")) "sds",
    if (has("gaussian|student|lognormal", family)) "sigma",
    if (has("negbinomial|Gamma", family)) "shape",
    if (has("Beta", family)) "phi",
    if (has("student", family)) "nu",
    if (has("zero", family)) "zi"
  )
  priors <- vapply(unique(any_of(targets, any_of(1:2))), FUN.VALUE = "", function(target) {
    usual <- if (target == "cor") {
      "lkj_corr(%s)"
    } else if (has("^b", target)) {
      real
    } else {
      positive
    }
    right <- sub("%s", scale(), mostly(usual, c(rare, rare, wrong), 0.2), fixed = TRUE)
    paste(mostly(target, c("b_absent", "cor", "b[1]", "1", ""), 0.03), "~", right)
  })
  call_text("list", priors)
}

random_regression <- function() {
  family <- random_family()
  terms <- c(
    replicate(one_of(1, 1, 2, 2, 3), random_fixed_term()),
    unlist(replicate(one_of(0, 0, 0, 0, 1, 1, 1, 2), random_group_term())),
    if (happens(0.1)) random_smooth()
  )
  left <- if (family[2] == "successes") one_of("cbind(y, n - y)", "y / n") else "y"
  left <- mostly(
    left,
    c("", "1", "log(y)", "cbind(y, x)", "y > 0", "factor(y)", ".", "y | n"),
    0.03
  )
  weights <- mostly(c("w", "u", "w - 1"), c("x", '"w"', "1:2", "f", "0 * w", "NA"), 0.1)
  call <- call_text(
    "vi_glm",
    paste(left, "~", paste(terms, collapse = " + ")),
    mostly("d", c("as.list(d)", "as.matrix(d)", "NULL"), 0.02),
    family[1],
    if (left == "y / n") "weights = n" else now_and_then(0.15, "weights", weights),
    now_and_then(0.08, "offset", mostly(c("z", "log(u)"), c("1", "f", "log(k)", "1e3 * z"), 0.2)),
    now_and_then(
      0.05,
      "subset",
      mostly(c("z > -1", "-1", 'f != "a"'), c("z > 9", "1:99", "f"), 0.2)
    ),
    now_and_then(0.05, "na.action", one_of("na.exclude", "na.fail", "na.pass", "NULL")),
    now_and_then(
      0.1 * any(terms %in% c("f", "x * f", "f:b")),
      "contrasts",
      sprintf("list(f = %s)", one_of('"contr.sum"', "contr.helmert", '"none"', "diag(2)"))
    ),
    now_and_then(0.2, "prior", random_prior(terms, family[1])),
    now_and_then(0.08, "approx", one_of('"meanfield"', '"structured"')),
    now_and_then(0.05, "divergence", one_of('"kl"', '"forward"')),
    random_control("correct = FALSE", "max_iter = 2", 'simd = "portable"', "chunk_rows = 8")
  )
  list(call = call, response = random_responses[[family[2]]])
}

random_control <- function(..., always = NULL) {
  setting <- if (happens(0.12)) one_of(...)
  paste("control =", call_text("vi_control", "threads = 1", "progress = FALSE", always, setting))
}

random_columns <- function(usual, size) {
  columns <- any_of(usual, size)
  wrong <- c("x:z", "(1 | g)", "s(x)", "absent", "0", "offset(z)", "log(x)", "g", "2", "poly(z, 2)")
  paste(
    c(mostly(columns[1], ".", 0.1), columns[-1], if (happens(0.1)) any_of(wrong)),
    collapse = " + "
  )
}

random_selection <- function() {
  binary <- happens(0.35)
  candidates <- if (happens(0.2)) {
    c(sprintf("x = %s", one_of("cbind(d$x, d$z, d$u)", 'd[names(d) != "y"]', "d$x")), "y = d$y")
  } else {
    columns <- random_columns(c("x", "z", "log(u)", "f", "b", "k", "x:f"), any_of(1:5))
    c(paste("y ~", columns), "d", now_and_then(0.25, "covariates", one_of("~z", "~f", "~ h + w")))
  }
  call <- call_text(
    "vi_select",
    candidates,
    if (binary) "family = binomial()",
    now_and_then(0.3, "prior", '"spike_slab"'),
    now_and_then(0.2, "effects", mostly(c(1, 2, 30), c(0, 1.5))),
    random_control("max_iter = 2")
  )
  list(call = call, response = random_responses[[if (binary) "binary" else "real"]])
}

random_mixture <- function() {
  columns <- random_columns(c("x", "y", "log(u)", "z", "f", "b", "k"), any_of(1:4))
  call <- call_text(
    "vi_mixture",
    paste("~", columns),
    "d",
    now_and_then(0.7, "k", mostly(1:4, c(0, 2.5, 100))),
    now_and_then(0.3, "covariance", one_of('"full"', '"diagonal"', '"shared"')),
    now_and_then(0.15, "mixing", '"process"'),
    now_and_then(0.6 * grepl("k", columns), "counts", '"k"'),
    now_and_then(0.2, "weights", mostly(c("w", "u", "w - 1"), c("x", "absent", "f"), 0.15)),
    random_control("max_iter = 2", "batch_size = 8")
  )
  list(call = call, response = random_responses$real)
}

# Training to the end takes seconds on a few rows of noise, so most cases stop it early.
random_factors <- function() {
  columns <- random_columns(c("x", "y", "log(u)", "z", "b", "k"), any_of(2:6))
  call <- call_text(
    "vi_factor",
    paste("~", columns),
    "d",
    now_and_then(0.3, "k", mostly(1:2, c(0, 9))),
    now_and_then(0.1, "hidden", mostly(3, -1)),
    now_and_then(0.2, "rotation", '"principal"'),
    now_and_then(0.6 * grepl("k", columns), "counts", '"k"'),
    random_control("batch_size = 8", always = now_and_then(0.95, "max_iter", 10))
  )
  list(call = call, response = random_responses$real)
}
