# The distributions of several variables. Each row of a matrix is one value.

# Brackets may give the number of variables, or rows and variables.
declared_rows <- function(distribution, shape) {
  size <- distribution$event(distribution$values)
  if (!is.null(shape) && (length(shape) > 2 || shape[length(shape)] != size)) {
    mistake(
      "It has {size} variables, so its brackets must be {.code [{size}]} or {.code [rows, {size}]}."
    )
  }
  if (length(shape) == 2) shape[1] else 1
}

dirichlet_log_density <- function(x, values) {
  if (!is_traced(x) && !(is_simplex(x) && all(x > 0))) {
    mistake("Each row of its left side must hold positive shares that sum to 1.")
  }
  alpha <- as_rows(values$alpha, nrow(x), ncol(x))
  row_sums((alpha - 1) * log(x) - lgamma(alpha)) + lgamma(row_sums(alpha))
}

# The inputs are log ratios to the last share, and the Jacobian is the product of all the shares.
declare_simplex <- function(graph, distribution, shape, adaptive) {
  rows <- declared_rows(distribution, shape)
  size <- distribution$event(distribution$values)
  if (size < 2) {
    mistake(
      "{.fn dirichlet} needs a vector of two or more concentrations, such as {.code rep(1, K)}."
    )
  }
  ratios <- joined(list(core_inputs(graph, rows * (size - 1)), numeric(rows)))
  logs <- reshaped(
    ratios - core_reduce_rows(ratios, rows, TRUE)[rep(seq_len(rows), size)],
    c(rows, size)
  )
  shares <- exp(logs)
  core_add_term(graph, logs)
  core_add_term(graph, dirichlet_log_density(shares, distribution$values))
  reshaped(shares)
}

covariance_root <- function(covariance) {
  if (!is_traced(covariance) && !isSymmetric(unname(as.matrix(covariance)), tol = 1e-8)) {
    mistake("The argument {.arg Sigma} of {.fn multi_normal} must be symmetric.")
  }
  lower_factor(covariance)
}

multi_normal_log_density <- function(x, values) {
  root <- covariance_root(values$Sigma)
  standard <- solved(root, t(x - as_rows(values$mu, nrow(x), ncol(x))), "solve_lower")
  row_sums(t(core_log_density("normal", list(standard, 0, 1)))) - total(log(diagonal(root)))
}

declare_multi_normal <- function(graph, distribution, shape, adaptive) {
  rows <- declared_rows(distribution, shape)
  values <- distribution$values
  size <- distribution$event(values)
  if (!adaptive || !any(vapply(values, is_traced, NA))) {
    value <- core_inputs(graph, rows * size)
    core_add_term(graph, multi_normal_log_density(reshaped(value, c(rows, size)), values))
    return(value)
  }
  declare_correlated_effects(graph, as_rows(values$mu, rows, size), covariance_root(values$Sigma))
}

# Each variable is an effect given those before it.
declare_correlated_effects <- function(graph, means, root) {
  rows <- nrow(means)
  size <- ncol(means)
  columns <- standards <- list()
  for (k in seq_len(size)) {
    location <- means[, k]
    if (k > 1) {
      location <- location +
        reshaped(matrix_product(
          reshaped(joined(standards), c(rows, k - 1)),
          reshaped(root[k, seq_len(k - 1)], c(k - 1, 1))
        ))
    }
    standard <- core_effects(graph, location, root[k, k], rows)
    standards[[k]] <- standard$for_prior
    columns[[k]] <- location + root[k, k] * standard$for_effect
  }
  core_add_term(graph, core_log_density("normal", list(joined(standards), 0, 1)))
  joined(columns)
}

# The partial correlations of column k, mapped to (0, 1), are independent beta variables with both
# shapes eta + (size - 1 - k) / 2 (Lewandowski, Kurowicka and Joe, 2009).
declare_correlations <- function(graph, distribution, shape, adaptive) {
  size <- shape[1]
  if (length(shape) != 2 || shape[2] != size || size < 2 || length(distribution$values$eta) != 1) {
    mistake(
      "A correlation matrix is declared with its size and one shape, as in {.code R[K, K] ~ lkj_corr(2)}."
    )
  }
  log_left <- numeric(size)
  columns <- list()
  for (k in seq_len(size - 1)) {
    share <- elementwise("plogis", core_inputs(graph, size - k))
    log_slope <- log(share) + elementwise("log1m", share)
    both <- distribution$values$eta + (size - 1 - k) / 2
    core_add_term(graph, core_log_density("beta", list(share, both, both)) + log_slope)
    columns[[k]] <- joined(list(numeric(k - 1), exp(log_left) * joined(list(1, 2 * share - 1))))
    log_left <- log_left[-1] + log_slope / 2 + log(2)
  }
  root <- reshaped(joined(c(columns, list(numeric(size - 1), exp(log_left)))), c(size, size))
  reshaped(rearranged(
    function(x, one) `diag<-`(x, value = one),
    list(matrix_product(root, t(root)), 1)
  ))
}
