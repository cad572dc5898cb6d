# The parts of the benchmark that are about selection, mixtures and factors.

quiet <- vi_control(progress = FALSE)

# Columns that are correlated in runs of 20, like genotypes.
linked_columns <- function(rows, columns) {
  x <- matrix(rnorm(rows * columns), rows)
  for (j in setdiff(seq_len(columns), seq(1, columns, 20))) {
    x[, j] <- 0.9 * x[, j - 1] + sqrt(0.19) * x[, j]
  }
  x
}

# How many of 200 simulations' credible sets hold a true effect.
set_coverage <- function(family) {
  x <- linked_columns(600, 400)
  covered <- unlist(lapply(1:200, function(simulation) {
    causal <- sample(400, 3)
    eta <- drop(x[, causal] %*% rnorm(3, sd = if (family == "binomial") 0.6 else 0.3))
    y <- if (family == "binomial") rbinom(600, 1, plogis(eta - 1)) else rnorm(600, eta)
    sets <- credible_sets(suppressWarnings(vi_select(
      x = x,
      y = y,
      family = family,
      control = quiet
    )))
    vapply(sets, function(set) any(paste0("x", causal) %in% set), NA)
  }))
  c(sets = length(covered), coverage = sprintf("%.1f%%", 100 * mean(covered)))
}

selection_part <- function() {
  set.seed(1)
  x <- linked_columns(2000, 1e4)
  y <- rnorm(2000, x[, seq(10, 1e4, 1000)] %*% seq(0.1, 0.3, length.out = 10))
  times <- c(
    elbo = seconds(function() vi_select(x = x, y = y, control = quiet)),
    susieR = seconds(function() susieR::susie(x, y, L = 10))
  )
  show_ratios("Selection", list(`2,000 rows, 10,000 columns` = times))
  show_table(
    "95% credible sets",
    sapply(c("gaussian", "binomial"), set_coverage, simplify = FALSE),
    "Family"
  )
}

clusters <- function(rows, columns, k) {
  label <- sample(k, rows, TRUE, prob = 2 + seq_len(k))
  x <- matrix(rnorm(rows * columns), rows)
  for (j in seq_len(k)) {
    root <- chol(drop(rWishart(1, 2 * columns + 2, diag(columns))) / (2 * columns + 2))
    x[label == j, ] <- x[label == j, ] %*%
      root +
      rep(rnorm(columns, sd = 2.5), each = sum(label == j))
  }
  x
}

# Five-fold cross-validation, with each package choosing its own model.
held_out_gain <- function(x) {
  x <- as.matrix(x)
  folds <- sample(rep_len(1:5, nrow(x)))
  gains <- unlist(lapply(1:5, function(fold) {
    held <- x[folds == fold, , drop = FALSE]
    own <- suppressWarnings(vi_mixture(~., x[folds != fold, , drop = FALSE], control = quiet))
    peer <- mclust::densityMclust(x[folds != fold, ], verbose = FALSE, plot = FALSE)
    predict(own, held, "density", log = TRUE) - predict(peer, held, logarithm = TRUE)
  }))
  c(
    `gain a row` = sprintf("%.3f", mean(gains)),
    `standard error` = sprintf("%.3f", sd(gains) / sqrt(length(gains)))
  )
}

mixture_part <- function() {
  suppressPackageStartupMessages(library(mclust))
  set.seed(1)
  x <- clusters(1e5, 5, 6)
  times <- c(
    elbo = seconds(function() vi_mixture(~., x, k = 6, control = quiet)),
    mclust = seconds(function() Mclust(x, 6, "VVV", verbose = FALSE))
  )
  show_ratios("Mixtures", list(`100,000 rows, 5 columns, 6 components` = times))
  real <- list(
    faithful = faithful,
    iris = iris[1:4],
    banknote = mclust::banknote[-1],
    diabetes = mclust::diabetes[-1],
    crabs = MASS::crabs[4:8]
  )
  show_table("Held-out log density, less mclust's", lapply(real, held_out_gain), "Data")
  found <- replicate(60, {
    k <- sample(5, 1)
    x <- clusters(sample(c(200, 600), 1), sample(2:5, 1), k)
    c(
      length(suppressWarnings(vi_mixture(~., x, control = quiet))$components),
      Mclust(x, verbose = FALSE)$G
    ) ==
      k
  })
  cat(sprintf(
    "\nThe true k in 60 simulations: elbo %d, mclust %d\n",
    sum(found[1, ]),
    sum(found[2, ])
  ))
}

# By importance sampling around each row's mode, the same for any source of loadings.
item_log_lik <- function(y, loadings, intercepts) {
  k <- ncol(loadings)
  noise <- withr::with_seed(1, matrix(rnorm(500 * k), k))
  mean(apply(y, 1, function(row) {
    z <- numeric(k)
    for (step in 1:8) {
      chance <- drop(plogis(loadings %*% z + intercepts))
      precision <- diag(k) + crossprod(loadings * sqrt(chance * (1 - chance)))
      z <- z + drop(solve(precision, crossprod(loadings, row - chance) - z))
    }
    root <- chol(precision) / 1.2
    draws <- z + backsolve(root, noise)
    logs <- colSums(plogis((2 * row - 1) * (loadings %*% draws + intercepts), log.p = TRUE)) +
      colSums(noise^2 - draws^2) / 2
    max(logs) + log(mean(exp(logs - max(logs)))) - sum(log(diag(root)))
  }))
}

# The items' parameters from mirt, or NULL if it fails or takes over `limit` seconds. MIRT_RSCRIPT may name
# the Rscript of another R that has it.
mirt_items <- function(y, k, method, limit) {
  files <- tempfile(fileext = c(".rds", ".rds"))
  saveRDS(y, files[1], compress = FALSE)
  code <- bquote(saveRDS(
    mirt::coef(
      mirt::mirt(readRDS(.(files[1])), .(k), method = .(method), verbose = FALSE),
      simplify = TRUE
    )$items,
    .(files[2])
  ))
  unset <- c(
    "-u R_HOME -u R_LIBS -u R_LIBS_SITE -u R_LIBS_USER -u LD_LIBRARY_PATH",
    Sys.getenv("MIRT_RSCRIPT", "Rscript")
  )
  suppressWarnings(system2("env", c(unset, "-e", shQuote(deparse1(code))), timeout = limit))
  if (file.exists(files[2])) readRDS(files[2])
}

factor_part <- function() {
  set.seed(1)
  # Eight questions of the verbal aggression survey.
  answers <- unclass(xtabs(r2 == "Y" ~ id + item, lme4::VerbAgg))[, 1:8]
  gap <- coef(vi_factor(~., answers, control = quiet))$loading -
    mirt_items(answers, 1, "EM", 600)[, 1]
  cat(sprintf("\nVerbAgg: the largest difference from mirt's loadings is %.3f\n", max(abs(gap))))

  loadings <- matrix(rnorm(500, sd = 0.3), 100) + diag(5)[rep(1:5, 20), ]
  eta <- tcrossprod(matrix(rnorm(5 * 102000), ncol = 5), loadings) + rep(rnorm(100), each = 102000)
  y <- matrix(
    rbinom(length(eta), 1, plogis(eta)),
    ncol = 100,
    dimnames = list(NULL, paste0("item", 1:100))
  )
  held <- 1:2000
  own <- NULL
  time <- seconds(function() own <<- coef(vi_factor(~., y[-held, ], k = 5, control = quiet)))
  cat(sprintf(
    "\n100,000 rows, 100 items, 5 factors: %.1f s, held-out log likelihood %.3f\n",
    time,
    item_log_lik(y[held, ], own$loading, c(own$intercept))
  ))
  # Each of mirt's methods gets six times as long.
  for (method in c("EM", "QMCEM", "MHRM")) {
    waited <- system.time(peer <- mirt_items(y[-held, ], 5, method, ceiling(6 * time)))[["elapsed"]]
    outcome <- if (is.null(peer)) {
      "no answer"
    } else {
      sprintf("held-out log likelihood %.3f", item_log_lik(y[held, ], peer[, 1:5], peer[, "d"]))
    }
    cat(sprintf("mirt's %s after %.0f s: %s\n", method, waited, outcome))
  }
}
