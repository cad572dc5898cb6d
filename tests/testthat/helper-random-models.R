# Random calls of vi_blackbox(). A valid model is put together from parts, and may then be damaged.

real_prior <- function() {
  mostly(
    c(
      "normal(0, 1)",
      "normal(0, 1)",
      "normal(1, 3)",
      "student_t(4, 0, 1)",
      "logistic(0, 1)",
      "uniform(-3, 3)",
      "normal(0, 2, lower = -1)",
      "normal(0, 1, lower = -2, upper = 2)"
    ),
    c(
      "flat()",
      "cauchy(0, 1)",
      "double_exponential(0, 1)",
      "normal(0, 1e6)",
      "normal(0, 1e-9)",
      "mixture(c(0.5, 0.5), normal(-1, 1), normal(1, 1))"
    ),
    0.1
  )
}

positive_prior <- function() {
  mostly(
    c(
      "exponential(1)",
      "lognormal(0, 1)",
      "gamma(2, 2)",
      "inv_gamma(3, 2)",
      "weibull(2, 1)",
      "normal(0, 1, lower = 0)",
      "uniform(0, 5)",
      "beta(2, 2)"
    ),
    c("flat(lower = 0)", "cauchy(0, 1, lower = 0)", "gamma(0.01, 0.01)", "normal(1, 1)"),
    0.08
  )
}

# A function of the parameter `a` and the data, with a value for each row.
random_expression <- function(depth) {
  if (depth == 0) {
    return(one_of("a * x", "(a + z)", "a / u"))
  }
  form <- mostly(
    c(
      "-%s",
      "%s / 2",
      "tanh(%s)",
      "plogis(%s)",
      "pnorm(%s)",
      "log1p(exp(%s))",
      "(%s + x)",
      "rev(%s)",
      "ifelse(b, %s, 0)",
      "cumsum(%s) / N",
      "(z + mean(%s))",
      "rowSums(cbind(%s, z))",
      "c(%s)[N:1]",
      "drop(t(%s))",
      "c(0, diff(%s))",
      "(x + log_sum_exp(%s))"
    ),
    c("exp(%s)", "log(%s)", "sqrt(%s)", "(%s)^2", "abs(%s)", "1 / (%s)", "pmax(%s, 0)", "u^(%s)"),
    0.15
  )
  sprintf(form, random_expression(depth - 1))
}

# Statements, and then the term that they add to the linear predictor.
random_part <- function(kind) {
  switch(
    kind,
    slope = c(paste("slope ~", real_prior()), "slope * x"),
    expression = c(paste("a ~", real_prior()), random_expression(any_of(1:3))),
    product = c(
      paste("X <-", one_of("cbind(x, z)", "cbind(x, log(u), b)", "matrix(z)")),
      paste("beta[ncol(X)] ~", real_prior()),
      "X %*% beta"
    ),
    levels = c(paste("level[f] ~", real_prior()), "level[f]"),
    centred = c(paste("tau ~", positive_prior()), "r[g] ~ normal(0, tau)", "r[g]"),
    scaled = c(paste("omega ~", positive_prior()), "e[max(h)] ~ normal(0, 1)", "omega * e[h]"),
    walk = c(
      "step[3] ~ normal(0, 1)",
      "path <- numeric(4)",
      "for (t in 2:4) path[t] <- path[t - 1] + step[t - 1]",
      "path[k %% 4 + 1]"
    ),
    correlated = c(
      "R[2, 2] ~ lkj_corr(2)",
      one_of("v ~ multi_normal(c(0, 0), R)", "v[2] ~ multi_normal(0, solve(R + diag(2)))"),
      "v[1] * x + v[2] * z"
    ),
    simplex = c("p ~ dirichlet(c(2, 2, 2))", "cbind(x, z, u) %*% p"),
    discrete = one_of(
      c("on ~ bernoulli(0.5)", "on * x"),
      c("pick ~ categorical(c(0.2, 0.8))", "c(-1, 1)[pick]"),
      c("change ~ poisson(2, upper = 5)", "ifelse(k < change, 0.5, 0)")
    )
  )
}

# The kind of response, and then the statements that observe it given `eta`.
random_likelihood <- function() {
  scaled <- function(kind, ...) c(kind, paste("s ~", positive_prior()), ...)
  one_of(
    scaled("real", "y ~ normal(eta, s)"),
    scaled("real", "y ~ normal(eta, s / sqrt(w))"),
    scaled("real", one_of("y ~ student_t(4, eta, s)", "y ~ logistic(eta, s)")),
    scaled("real", "for (i in 1:N) if (k[i] > 0) y[i] ~ normal(eta[i], s)"),
    scaled(
      "real",
      "target(ifelse(b, dnorm(y, eta, s, log = TRUE), pnorm(y, eta, s, log.p = TRUE)))"
    ),
    scaled("real", "y ~ mixture(c(0.9, 0.1), normal(eta, s), normal(0, 10))"),
    scaled("real", "cbind(y, z) ~ multi_normal(cbind(eta, 0), diag(c(s, 1)))"),
    scaled("positive", one_of("y ~ lognormal(eta, s)", "log(y) ~ normal(eta, s)")),
    scaled("positive", one_of("y ~ gamma(s, s / exp(eta))", "y ~ weibull(s, exp(eta))")),
    scaled("positive", "y ~ normal(eta, s, lower = 0)"),
    scaled("share", "y ~ beta(s * plogis(eta), s * plogis(-eta))"),
    scaled("count", "y ~ neg_binomial_2(exp(eta), s)"),
    c("positive", "y ~ exponential(exp(-eta))"),
    c("count", "y ~ poisson(u * exp(eta))"),
    c("binary", one_of("y ~ bernoulli(plogis(eta))", "y ~ bernoulli(pnorm(eta))")),
    c("successes", "y ~ binomial(n, plogis(eta))"),
    c("grade", "cuts[2] ~ normal(0, 2, ordered = TRUE)", "y ~ ordered_logistic(eta, cuts)"),
    c("grade", "y ~ categorical(exp(cbind(0, eta, -eta)))")
  )
}

stray_values <- c(
  "0",
  "-1",
  "2.5",
  "1e300",
  "1e-300",
  "NA",
  "Inf",
  "NULL",
  "TRUE",
  '"a"',
  "1:3",
  "numeric(0)",
  "absent",
  "x",
  "f",
  "y",
  "N",
  "mu",
  "eta",
  "diag(2)",
  "list(1)",
  "mean",
  "normal(0, 1)",
  "function(x) x"
)

stray_functions <- c(
  "normal",
  "gamma",
  "poisson",
  "uniform",
  "binomial",
  "categorical",
  "dirichlet",
  "multi_normal",
  "lkj_corr",
  "mixture",
  "flat",
  "exp",
  "log",
  "sum",
  "c",
  "t",
  "rep",
  "matrix",
  "diag",
  "chol",
  "solve",
  "outer",
  "sort",
  "nowhere",
  "target",
  "ifelse",
  "dnorm",
  "[",
  "[[",
  "$",
  "%*%",
  "^",
  "<",
  "~",
  "<-",
  "{",
  "if",
  "for"
)

stray_statements <- c(
  "3",
  "mu",
  "~ normal(0, 1)",
  "target()",
  "target(mu^2)",
  "target(-Inf)",
  "target(log(mu))",
  "while (TRUE) mu",
  "for (i in mu) target(i)",
  "for (i in NULL) target(mu)",
  "if (mu > 0) target(1)",
  "if (NA) target(1)",
  "spare ~ flat()",
  "spare[0] ~ normal(0, 1)",
  "spare[] ~ normal(0, 1)",
  "spare[2, 2, 2] ~ normal(mu, 1)",
  "spare[1] <- mu",
  "mu <- 1",
  "y <- mu",
  "eta ~ normal(0, 1)",
  "eta[N + 1] <- mu",
  "spare ~ normal(0, 1, lower = mu, upper = -mu)",
  "mu + 1 ~ normal(0, 1)",
  "spare ~ normal(0, 1, lower = 40)",
  "spare ~ binomial(3, plogis(mu))",
  "names(eta) <- 1"
)

# Changes one place in a call, at any depth.
damage_call <- function(expr) {
  if (!is.call(expr) || length(expr) < 2) {
    return(str2lang(any_of(stray_values)))
  }
  parts <- as.list(expr)
  k <- any_of(seq_along(parts)[-1])
  if (!rlang::is_missing(parts[[k]]) && happens(0.7)) {
    return(as.call(replace(parts, k, list(damage_call(parts[[k]])))))
  }
  stray <- list(str2lang(any_of(stray_values)))
  as.call(switch(
    any_of(1:6),
    parts[-k],
    c(parts, setNames(stray, one_of("", "lower", "upper", "ordered", "sd"))),
    c(parts[1], rev(parts[-1])),
    replace(parts, 1, list(as.name(any_of(stray_functions)))),
    replace(parts, k, list(rlang::missing_arg())),
    list(as.name(any_of(stray_functions)), expr)
  ))
}

damage_model <- function(statements) {
  k <- any_of(seq_along(statements))
  switch(
    one_of("call", "call", "call", "call", "call", "add", "add", "drop", "repeat"),
    call = replace(statements, k, list(damage_call(statements[[k]]))),
    add = c(statements, list(str2lang(any_of(stray_statements)))),
    drop = statements[-k],
    `repeat` = c(statements, statements[k])
  )
}

random_model <- function() {
  kinds <- c(
    slope = 4,
    expression = 6,
    product = 2,
    levels = 2,
    centred = 1,
    scaled = 1,
    walk = 1,
    correlated = 1,
    simplex = 1,
    discrete = 1
  )
  parts <- lapply(sample(names(kinds), one_of(1, 1, 1, 2), prob = kinds), random_part)
  terms <- vapply(parts, function(part) part[length(part)], "")
  likelihood <- random_likelihood()
  statements <- lapply(
    c(
      "N <- length(y)",
      paste("mu ~", real_prior()),
      unlist(lapply(parts, function(part) part[-length(part)])),
      paste("eta <- mu +", paste(terms, collapse = " + ")),
      likelihood[-1]
    ),
    str2lang
  )
  damages <- one_of(0, 0, 0, 0, 0, 1, 1, 2)
  for (i in seq_len(damages)) {
    statements <- damage_model(statements)
  }
  call <- str2lang(call_text(
    "vi_blackbox",
    "model",
    "d",
    now_and_then(0.15, "keep", mostly(c('"eta"', '"N"'), c('"absent"', "1", "NA"), 0.1)),
    now_and_then(0.1, "approx", one_of('"meanfield"', '"fullrank"', '"lowrank"', '"flow"')),
    now_and_then(0.05, "divergence", one_of('"forward"', "0.5", "2")),
    random_control(
      "correct = FALSE",
      "max_iter = 2",
      'estimator = "score"',
      'optimizer = "adam"',
      'optimizer = "natural"',
      'optimizer = "sgd"',
      "batch_size = 8"
    )
  ))
  call[[2]] <- as.call(c(as.name("{"), if (happens(0.2)) sample(statements) else statements))
  list(call = call, response = random_responses[[likelihood[1]]], damaged = damages > 0)
}
