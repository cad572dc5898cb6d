#' Find latent factors
#'
#' Fits factor analysis, item response models and small variational autoencoders, by amortised inference. Each
#' row has factors z that are standard normal. Given those, a numeric column is normal, a binary one is
#' logistic and a count is Poisson with a log link. An encoder gives q(z | row) in one pass, whichever cells are
#' missing. It is trained with the loadings, on minibatches, and stops by itself. Training follows
#' [set.seed()], and the fit is reliable if two starts agree on the bound.
#'
#' @param formula A one-sided formula of columns, such as `~ a + b + c` or `~ .`. A column is binary if it is
#'   logical, has two levels, or holds only 0 and 1.
#' @param data A data frame or a matrix.
#' @param k A whole number: how many factors.
#' @param hidden A whole number of units in a hidden layer between the factors and the columns, or 0 for a linear
#'   model.
#' @param counts A character vector of the columns that are counts.
#' @param rotation A string: `"varimax"`, or `"principal"` for orthogonal loadings. Either is found in standard
#'   units. Factors are then in order of size, and signed so that their loadings sum to a positive number.
#' @param approx,divergence Strings: only `"auto"` and `"kl"` apply.
#' @param control A list made by [vi_control()]. The default `batch_size` is 128.
#' @return A list of class `elbo_factor` and `elbo_fit`. A linear model's loadings maximise the likelihood under
#'   a normal(0, 20) prior, and a network's weights the bound under a normal(0, 5) one. So `elbo()` and
#'   `log_evidence()` are for the likelihood at those, and do not choose `k`: compare held-out densities from
#'   [predict.elbo_factor()].
#'   A linear model's draws of `loading`,
#'   `intercept` and `sd` are normal about the estimates, for each column with the others held still. A network
#'   has only its `sd`, with no spread.
#' @examples
#' fit <- vi_factor(~., attitude, k = 2)
#' coef(fit)$loading
#' plot(fit)
#' @export
vi_factor <- function(
  formula,
  data = NULL,
  k = 1,
  hidden = 0,
  counts = character(),
  rotation = c("varimax", "principal"),
  approx = "auto",
  divergence = "auto",
  control = vi_control()
) {
  method <- latent_method(approx, divergence, control, "vi_factor", own = "auto")
  method$batch_size <- control$batch_size %||% 128L
  method$seed <- sample.int(.Machine$integer.max, 1)
  rotation <- check_choice(rotation, c("varimax", "principal"))
  check_argument(
    is_number(hidden) && hidden %in% 0:200,
    hidden,
    "a whole number from 0 to 200",
    "hidden"
  )
  read <- read_columns(formula, data, counts, parent.frame(), "vi_factor")
  table <- read$table
  if (check_count(k) >= min(ncol(table), nrow(table), 51) || ncol(table) > 2000) {
    refuse(
      c(
        "{.arg k} must be less than the {ncol(table)} columns and the {nrow(table)} rows.",
        i = "The limits are 50 factors and 2,000 columns."
      ),
      "bad_argument"
    )
  }
  fit <- list(
    format = 1L,
    call = slim_call(match.call()),
    recipe = read$recipe,
    table = table,
    nobs = nrow(table),
    control = control
  )
  fit <- c(fit, factor_columns(read$recipe, table))
  values <- factor_values(fit, table)
  seen <- values
  seen[fit$kinds == "count", ] <- log1p(values[fit$kinds == "count", ])
  centres <- rowMeans(seen, na.rm = TRUE)
  means <- rowMeans(values, na.rm = TRUE)
  fit$structure <- list(
    sizes = as.integer(c(table(fit$kinds), k, hidden)),
    centres = centres,
    scales = sqrt(rowMeans((seen - centres)^2, na.rm = TRUE)),
    intercepts = suppressWarnings(ifelse(
      fit$kinds == "number",
      0,
      ifelse(fit$kinds == "binary", qlogis(means), log(means))
    ))
  )
  result <- core_fit_factors(values, fit$structure, method, engine_settings(control))
  fit$weights <- result$weights
  fit$method <- list(approx = "amortised")
  fit$diagnostics <- new_diagnostics(
    result$report,
    -sum(log(fit$scales) * rowSums(!is.na(values))),
    result$simd
  )
  fit$description <- c(
    describe_columns(list(kinds = sub("binary", "category", fit$kinds)), table),
    Factors = paste0(
      k,
      if (hidden) {
        sprintf(", through %d hidden units", hidden)
      } else {
        sprintf(", in the %s rotation", rotation)
      }
    )
  )
  parts <- if (hidden) network_parts(fit) else linear_parts(fit, result$information, rotation)
  warn_if_doubtful(structure(c(fit, parts), class = c("elbo_factor", "elbo_sampled", "elbo_fit")))
}

# The columns' `kinds` in the core's order, and the `centres` and `scales` that take them to its units.
factor_columns <- function(recipe, table) {
  many <- names(which(lengths(recipe$levels) > 2))
  if (length(many)) {
    refuse(
      c(
        "{.var {many}} {?has/have} more than two categories.",
        i = "Convert text to numbers, or leave it out of the formula."
      ),
      "bad_data"
    )
  }
  binary <- recipe$kinds == "category" |
    (recipe$kinds == "number" & vapply(table, function(x) all(x == 0 | x == 1, na.rm = TRUE), NA))
  kinds <- sort(factor(replace(recipe$kinds, binary, "binary"), c("number", "binary", "count")))
  numeric <- function(f, otherwise) {
    vapply(
      names(kinds),
      function(name) if (kinds[[name]] == "number") f(table[[name]], na.rm = TRUE) else otherwise,
      0
    )
  }
  list(
    kinds = kinds,
    centres = numeric(mean, 0) + (recipe$kinds[names(kinds)] == "category"),
    scales = numeric(sd, 1)
  )
}

factor_values <- function(fit, table) {
  for (name in names(fit$kinds)[fit$kinds == "binary"]) {
    x <- table[[name]] - fit$centres[[name]]
    check_values(x, !is.na(x) & x != 0 & x != 1, name, "0 or 1", row_names(table))
  }
  (t(columns_of(table, names(fit$kinds))) - fit$centres) / fit$scales
}

# A `change` in the weight acts on the variance to first order, where its error is nearer to normal.
noise_sd <- function(weight, change = 0) sqrt(0.005 + exp(2 * weight) * pmax(1 + 2 * change, 0))

network_parts <- function(fit) {
  sizes <- fit$structure$sizes
  numbers <- names(fit$kinds)[fit$kinds == "number"]
  sds <- fit$scales[numbers] *
    noise_sd(fit$weights[length(fit$kinds) * (sizes[5] + 1) + seq_along(numbers)])
  shapes <- list(sd = labelled(numbers))
  list(
    rotation = diag(sizes[4]),
    shapes = shapes,
    posterior = evenly_weighted(named_draws(list(sd = rbind(sds, sds, deparse.level = 0)), shapes))
  )
}

linear_parts <- function(fit, information, rotation, ndraws = 2000) {
  local_fixed_seed()
  k <- fit$structure$sizes[4]
  estimates <- matrix(fit$weights[seq_len(length(fit$kinds) * (k + 2))], length(fit$kinds))
  loadings <- estimates[, seq_len(k), drop = FALSE]
  turn <- svd(loadings)$v
  if (rotation == "varimax" && k > 1) {
    turn <- turn %*% varimax(loadings %*% turn)$rotmat
  }
  turn <- turn[, order(-colSums((loadings %*% turn)^2)), drop = FALSE]
  turn <- turn * rep(ifelse(colSums(loadings %*% turn) < 0, -1, 1), each = k)

  # In the order of the formula.
  columns <- lapply(match(names(fit$table), names(fit$kinds)), function(j) {
    size <- nrow(information[[j]])
    noise <- matrix(rnorm(size * ndraws / 2), size)
    root <- tryCatch(chol(information[[j]]), error = function(error) {
      refuse(
        c(
          "The loadings of {.var {names(fit$kinds)[j]}} can't be computed.",
          i = "Look for extreme values in it."
        ),
        "numerical_failure"
      )
    })
    draws <- t(backsolve(root, cbind(noise, -noise)) + estimates[j, seq_len(size)])
    list(
      loading = fit$scales[j] * draws[, seq_len(k), drop = FALSE] %*% turn,
      intercept = fit$scales[j] * draws[, k + 1] + if (size > k + 1) fit$centres[j] else 0,
      sd = if (size > k + 1) {
        fit$scales[j] * noise_sd(estimates[j, k + 2], draws[, k + 2] - estimates[j, k + 2])
      }
    )
  })
  each <- function(name) unlist(lapply(columns, `[[`, name), use.names = FALSE)
  names <- names(fit$table)
  numbers <- names[fit$kinds[names] == "number"]
  arrays <- list(
    loading = matrix(
      aperm(array(each("loading"), c(ndraws, k, length(names))), c(1, 3, 2)),
      ndraws
    ),
    intercept = matrix(each("intercept"), ndraws),
    sd = matrix(as.double(each("sd")), ndraws)
  )
  shapes <- c(
    list(loading = labelled(names, seq_len(k)), intercept = labelled(names)),
    if (length(numbers)) list(sd = labelled(numbers))
  )
  list(rotation = turn, shapes = shapes, posterior = evenly_weighted(named_draws(arrays, shapes)))
}
