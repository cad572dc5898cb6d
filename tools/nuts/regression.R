# The data and the reported quantities of regression.stan.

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
