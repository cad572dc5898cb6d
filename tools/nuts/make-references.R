# Writes the missing files of tests/testthat/reference/ with CmdStan. It shares no code with the
# package, so that the tests check the priors too.
#
#   make -C "$CMDSTAN" "$PWD/tools/nuts/regression"
#   Rscript tools/nuts/make-references.R tools/nuts/regression
negbinomial <- elbo::negbinomial
cumulative <- elbo::cumulative
source("tests/testthat/helper-cases.R")

families <- c("gaussian", "binomial", "poisson", "negbinomial", "Gamma", "cumulative")

# Weighted means, and the covariance that the rows would have if each were repeated.
moments <- function(x, weight) {
  mean <- colSums(weight * x) / sum(weight)
  centred <- sweep(x, 2, mean)
  list(
    mean = mean,
    centred = centred,
    covariance = crossprod(centred, weight * centred) / (sum(weight) - 1)
  )
}

group_term <- function(bar, data, weight) {
  z <- model.matrix(as.formula(call("~", bar[[2]])), data)
  intercept <- colnames(z) == "(Intercept)"
  about <- moments(z, weight)
  # The user's columns times `basis` are the standardised ones.
  basis <- diag(ifelse(intercept, 1, 1 / sqrt(diag(about$covariance))), ncol(z))
  basis[intercept, !intercept] <- -(about$mean * diag(basis))[!intercept]
  list(
    name = deparse(bar[[3]]),
    group = factor(data[[deparse(bar[[3]])]]),
    z = z %*% basis,
    basis = basis,
    columns = replace(colnames(z), intercept, "Intercept")
  )
}

describe_case <- function(case) {
  family <- case$family$family
  frame <- model.frame(lme4::nobars(case$formula), case$data)
  y <- model.response(frame)
  unit <- if (family %in% c("gaussian", "Gamma")) mean(case$data$w) else 1
  weight <- case$data$w / unit * if (is.matrix(y)) rowSums(y) else 1
  y <- if (is.matrix(y)) {
    y[, 1] / rowSums(y)
  } else {
    as.numeric(y) - (is.factor(y) && family == "binomial")
  }
  exposure <- if (is.null(model.offset(frame))) 0 * y else model.offset(frame)
  x <- moments(model.matrix(terms(frame), frame)[, -1, drop = FALSE], weight)
  basis <- if (ncol(x$centred)) solve(chol(x$covariance)) else matrix(0, 0, 0)
  share <- if (family == "cumulative") {
    head(cumsum(rowsum(weight, y)), -1) / sum(weight)
  } else {
    weighted.mean(y, weight)
  }
  terms <- lapply(lme4::findbars(case$formula), group_term, case$data, weight)
  z <- do.call(
    cbind,
    c(
      list(matrix(0, length(y), 0)),
      lapply(terms, function(term) {
        do.call(
          cbind,
          lapply(seq_along(term$columns), function(j) term$z[, j] * model.matrix(~ 0 + term$group))
        )
      })
    )
  )
  entries <- which(t(z) != 0, arr.ind = TRUE)
  list(
    x = x,
    basis = basis,
    terms = terms,
    unit = unit,
    family = family,
    data = list(
      family = match(family, families),
      link = match(case$family$link, c("logit", "probit", "cloglog"), 1),
      rows = length(y),
      y = unname(y),
      weight = unname(weight),
      exposure = unname(exposure),
      s = if (family == "gaussian") sqrt(c(moments(cbind(y), weight)$covariance)) else 1,
      intercepts = length(share),
      intercept_mean = I(case$family$linkfun(share) - weighted.mean(exposure, weight)),
      columns = ncol(basis),
      x = unname(x$centred %*% basis),
      terms = length(terms),
      levels = I(vapply(terms, function(term) nlevels(term$group), 0)),
      width = I(vapply(terms, function(term) ncol(term$z), 0)),
      entries = nrow(entries),
      z_value = t(z)[entries],
      z_column = unname(entries[, 1]),
      z_start = unname(cumsum(c(1, rowSums(z != 0))))
    )
  )
}

# The named scales, correlations and effects of term `t`, from one draw.
term_quantities <- function(model, t, draw) {
  term <- model$terms[[t]]
  width <- model$data$width
  before <- seq_len(t - 1)
  own <- seq_len(width[t])
  root <- matrix(draw[sprintf("root.%d.%d.%d", t, own, rep(own, each = width[t]))], width[t])
  covariance <- tcrossprod(
    term$basis %*% (model$data$s * draw[paste0("scale.", sum(width[before]) + own)] * root)
  )
  first <- sum((width * model$data$levels)[before])
  effects <- matrix(
    draw[paste0("effect.", first + seq_len(width[t] * nlevels(term$group)))],
    ncol = width[t]
  )
  pairs <- which(upper.tri(covariance), arr.ind = TRUE)
  c(
    setNames(sqrt(diag(covariance)), sprintf("sd_%s__%s", term$name, term$columns)),
    setNames(
      cov2cor(covariance)[pairs],
      sprintf("cor_%s__%s__%s", term$name, term$columns[pairs[, 1]], term$columns[pairs[, 2]])
    ),
    setNames(
      c(effects %*% t(term$basis)),
      sprintf("r_%s[%s,%s]", term$name, levels(term$group), rep(term$columns, each = nrow(effects)))
    )
  )
}

quantities <- function(draw, model) {
  s <- model$data$s
  slopes <- drop(model$basis %*% (s * draw[sprintf("slope.%d", seq_len(ncol(model$basis)))]))
  intercepts <- s * draw[paste0("intercept.", seq_len(model$data$intercepts))]
  shift <- sum(slopes * model$x$mean)
  c(
    if (model$family == "cumulative") {
      setNames(intercepts + shift, sprintf("b_Intercept[%d]", seq_along(intercepts)))
    } else {
      c(b_Intercept = intercepts[[1]] - shift)
    },
    setNames(slopes, sprintf("b_%s", colnames(model$x$centred))),
    if (model$family == "gaussian") c(sigma = s * draw[["dispersion"]] * sqrt(model$unit)),
    if (model$family %in% c("negbinomial", "Gamma")) {
      c(shape = draw[["dispersion"]]^-2 / model$unit)
    },
    unlist(lapply(seq_along(model$terms), term_quantities, model = model, draw = draw))
  )
}

run_chain <- function(seed, program, model) {
  files <- tempfile(fileext = c(".json", ".csv"))
  jsonlite::write_json(model$data, files[1], auto_unbox = TRUE, digits = NA)
  system2(
    program,
    stdout = FALSE,
    stderr = FALSE,
    c(
      "sample num_samples=5000 adapt delta=0.97 init=0.3",
      paste0("random seed=", seed),
      paste0("data file=", files[1]),
      paste0("output file=", files[2])
    )
  )
  draws <- as.matrix(data.table::fread(cmd = paste("grep -v '^#'", files[2])))
  structure(t(apply(draws, 1, quantities, model)), divergent = sum(draws[, "divergent__"]))
}

for (name in names(reference_cases)) {
  file <- file.path("tests/testthat/reference", paste0(name, ".csv"))
  if (file.exists(file)) {
    next
  }
  chains <- lapply(
    1:4,
    run_chain,
    normalizePath(commandArgs(TRUE)[1]),
    describe_case(reference_cases[[name]]())
  )
  variables <- colnames(chains[[1]])
  effects <- which(startsWith(variables, "r_"))
  spare <- effects[-round(seq(1, max(1, length(effects)), length.out = 24))]
  table <- t(vapply(
    setdiff(variables, variables[spare]),
    function(variable) {
      draws <- sapply(chains, function(chain) chain[, variable])
      c(
        mean(draws),
        sd(draws),
        quantile(draws, c(0.05, 0.95)),
        round(posterior::ess_bulk(draws)),
        posterior::rhat(draws)
      )
    },
    c(mean = 0, sd = 0, q05 = 0, q95 = 0, ess = 0, rhat = 0)
  ))
  write.csv(
    data.frame(variable = rownames(table), signif(table[, 1:5], 5)),
    file,
    row.names = FALSE
  )
  divergent <- sum(vapply(chains, attr, 0, "divergent"))
  cat(sprintf(
    "%s: ESS %.0f, R-hat %.3f, %d divergent\n",
    name,
    min(table[, "ess"]),
    max(table[, "rhat"]),
    divergent
  ))
}
