#' Find clusters and densities
#'
#' Fits a mixture by closed-form coordinate ascent. Within a component, numeric columns are jointly normal,
#' and each count or categorical column is independent of the rest. Missing cells are integrated out. The
#' answer does not depend on the columns' units. Starts follow [set.seed()], and the fit is reliable if two
#' agree on the bound.
#'
#' @param formula A one-sided formula of columns, such as `~ a + log(b)` or `~ .`. Factors, text and logical
#'   columns are categorical.
#' @param data A data frame or a matrix.
#' @param k A whole number of components, or `NULL` to take the number with the most evidence, up to 50. For a
#'   Dirichlet process it is the most, by default 20.
#' @param covariance A string: whether each component has a `"full"` or a `"diagonal"` covariance, or all have
#'   one `"shared"`. `"auto"` takes the kind with the most evidence.
#' @param mixing A string: the prior of the weights, `"dirichlet"` or a Dirichlet `"process"`.
#' @param counts A character vector of the columns that are Poisson counts.
#' @param weights A numeric vector, evaluated in `data`: how many times each row counts.
#' @param approx,divergence Strings: only `"meanfield"` and `"kl"` apply.
#' @param control A list made by [vi_control()]. With `batch_size`, stochastic natural gradients take the place
#'   of passes over all rows.
#'
#' @section Priors:
#' Weights and each categorical column's shares are uniform, a process has concentration 1, and a rate is
#' exponential with its column's mean. With `d` numeric columns, a covariance is inverse Wishart with `d + 2`
#' degrees of freedom and mean `cov(data) / k^(2 / d)`, where a process takes `k` to be 3. A mean is normal
#' about the data's, with 20 times that covariance. There may be 100 numeric columns and 1,000 levels.
#'
#' @return A list of class `elbo_mixture` and `elbo_fit`, with components in order of size. Its draws are
#'   `weight`, `mean`, `sd`, `rate` and `share`. They treat memberships as independent of those, so they are too
#'   narrow where components overlap. `log_evidence()` is the bound plus the log of the number of ways to label
#'   the components. See [predict.elbo_mixture()].
#' @examples
#' fit <- vi_mixture(~ eruptions + waiting, faithful)
#' fit
#' plot(fit)
#' @export
vi_mixture <- function(
  formula,
  data = NULL,
  k = NULL,
  covariance = c("auto", "full", "diagonal", "shared"),
  mixing = c("dirichlet", "process"),
  counts = character(),
  weights = NULL,
  approx = "auto",
  divergence = "auto",
  control = vi_control()
) {
  method <- latent_method(approx, divergence, control, "vi_mixture")
  process <- check_choice(mixing, c("dirichlet", "process")) == "process"
  covariance <- check_choice(covariance, c("auto", covariance_kinds))
  read <- read_columns(formula, data, counts, parent.frame(), "vi_mixture")
  table <- read$table
  written <- substitute(weights)
  columns <- as.list(if (!is.matrix(data)) data)
  env <- parent.frame()
  weights <- naming_unknowns(eval(written, columns, env), list(written), columns, env, "data") %||%
    rep(1, nrow(table))
  ok <- is.numeric(weights) &&
    length(weights) == nrow(table) &&
    all(is.finite(weights) & weights >= 0) &&
    any(weights > 0)
  check_argument(ok, weights, "a number for each row, with none missing or negative", "weights")
  used <- table[weights > 0, , drop = FALSE]
  weights <- as.double(weights[weights > 0])
  method$k <- if (!is.null(k)) {
    check_count(k)
  } else if (process) {
    min(20L, nrow(used))
  } else {
    0L
  }
  if (method$k > min(nrow(used), 200)) {
    refuse(
      "{.arg k} is {method$k}, but can't be more than the {nrow(used)} rows, or than 200.",
      "bad_argument"
    )
  }

  fit <- list(
    format = 1L,
    call = slim_call(match.call()),
    recipe = read$recipe,
    table = table,
    nobs = nrow(used),
    control = control
  )
  fit <- c(fit, mixture_scales(read$recipe, used, weights))
  numbers <- standard_numbers(fit, used)
  filled <- replace(numbers, is.na(numbers), 0) * sqrt(weights)
  spread <- crossprod(filled) / sum(weights)
  diag(spread) <- 1 + 1e-6
  distinct <- covariance_kinds[ncol(numbers) >= c(0, 2, 1)]
  method$covariances <- match(
    if (covariance == "auto") distinct else covariance,
    covariance_kinds
  ) -
    1L
  method$seed <- sample.int(.Machine$integer.max, 1)
  description <- list(
    levels = lengths(read$recipe$levels),
    count_means = fit$count_means,
    spread = spread,
    process = process
  )
  result <- core_fit_mixture(
    numbers,
    discrete_features(fit, used),
    weights,
    description,
    method,
    engine_settings(control)
  )

  counted <- columns_of(used, read$recipe$kinds == "count")
  log_constant <- -sum(weights * (!is.na(numbers)) %*% log(fit$scales)) -
    sum(weights * lfactorial(counted), na.rm = TRUE)
  fit$covariance <- covariance_kinds[result$covariance + 1]
  fit$components <- mixture_components(fit, result, process)
  fit$method <- method["approx"]
  fit$diagnostics <- new_diagnostics(result$report, log_constant, result$simd)
  fit$description <- c(
    describe_columns(read$recipe, used),
    Components = paste0(
      length(fit$components),
      if (is.null(k) || process) ", chosen by the data",
      if (ncol(numbers)) sprintf(", with %s covariance", fit$covariance)
    )
  )
  warn_if_doubtful(structure(
    c(fit, mixture_sample(fit)),
    class = c("elbo_mixture", "elbo_sampled", "elbo_fit")
  ))
}

covariance_kinds <- c("full", "diagonal", "shared")

mixture_scales <- function(recipe, table, weights) {
  if (sum(recipe$kinds == "number") > 100 || sum(lengths(recipe$levels)) > 1000) {
    widest <- names(which.max(lengths(recipe$levels)))
    refuse(
      c(
        "A mixture takes up to 100 numeric columns and 1,000 levels.",
        i = if (sum(lengths(recipe$levels)) > 1000) {
          "If {.var {widest}} is an id, leave it out. If it holds numbers as text, convert it."
        }
      ),
      "too_large"
    )
  }
  mean_of <- function(x) sum(weights * x, na.rm = TRUE) / sum(weights[!is.na(x)])
  numbers <- table[recipe$kinds == "number"]
  scales <- vapply(numbers, function(x) sqrt(mean_of((x - mean_of(x))^2)), 0)
  flat <- names(scales)[!(scales > 0 & is.finite(scales))]
  if (length(flat)) {
    refuse(
      "{.var {flat}} must vary by a finite amount, over the rows that have weight.",
      "bad_data"
    )
  }
  list(
    centres = vapply(numbers, mean_of, 0),
    scales = scales,
    count_means = pmax(vapply(table[recipe$kinds == "count"], mean_of, 0), 1e-8, na.rm = TRUE)
  )
}

standard_numbers <- function(fit, table) {
  t((t(columns_of(table, names(fit$scales))) - fit$centres) / fit$scales)
}

# For each count, whether it was seen and its value. Then an indicator of each level of each category.
discrete_features <- function(fit, table) {
  counts <- lapply(table[names(fit$count_means)], function(x) cbind(!is.na(x), x))
  levels <- Map(
    function(x, levels) outer(x, seq_along(levels), "=="),
    table[names(fit$recipe$levels)],
    fit$recipe$levels
  )
  features <- matrix(as.double(unlist(c(counts, levels), use.names = FALSE)), nrow(table))
  replace(features, is.na(features), 0)
}

# Each has a Dirichlet `size`, a standardised `normal`, gamma `rates` and Dirichlet `shares`. A process's
# components with under half a row are left out.
mixture_components <- function(fit, result, process) {
  sums <- result$sums
  order <- order(-sums[, 1])
  first <- length(fit$scales) + 2 * seq_along(fit$count_means)
  levels <- fit$recipe$levels
  lapply(order[!process | sums[order, 1] >= min(0.5, max(sums[, 1]))], function(k) {
    shares <- 1 + sums[k, ncol(sums) - sum(lengths(levels)) + seq_len(sum(lengths(levels)))]
    list(
      size = sums[k, 1] + !process,
      normal = result$normals[[k]],
      rates = list(shape = 1 + sums[k, first + 1], rate = 1 / fit$count_means + sums[k, first]),
      shares = split(shares, factor(rep(names(levels), lengths(levels)), names(levels)))
    )
  })
}

gamma_draws <- function(ndraws, shapes, rates = 1) {
  matrix(
    rgamma(ndraws * length(shapes), rep(shapes, each = ndraws), rep(rates, each = ndraws)),
    ndraws
  )
}

dirichlet_draws <- function(ndraws, sizes) proportions(gamma_draws(ndraws, sizes), 1)

# Each component's sds and mean, in standard units. A shared covariance is drawn once.
normal_draws <- function(fit, ndraws) {
  size <- length(fit$scales)
  precisions <- NULL
  lapply(fit$components, function(component) {
    normal <- component$normal
    scores <- matrix(rnorm(size * ndraws), size)
    if (fit$covariance == "diagonal") {
      sds <- gamma_draws(ndraws, rep(normal$freedom / 2, size), diag(normal$scatter) / 2)^-0.5
      both <- cbind(sds, sds * t(scores))
    } else {
      if (fit$covariance == "full" || is.null(precisions)) {
        precisions <<- rWishart(ndraws, normal$freedom, chol2inv(chol(normal$scatter)))
      }
      both <- core_invert_precisions(precisions, scores)
    }
    list(
      sd = both[, seq_len(size)],
      mean = both[, size + seq_len(size)] / sqrt(normal$strength) + rep(normal$mean, each = ndraws)
    )
  })
}

mixture_sample <- function(fit, ndraws = if (length(fit$scales) > 20) 1000 else 2000) {
  local_fixed_seed()
  components <- fit$components
  ids <- seq_along(components)
  # Components vary fastest, as they do in an array.
  by_column <- function(draws) {
    matrix(
      aperm(array(unlist(draws), c(ndraws, length(draws[[1]]) / ndraws, length(ids))), c(1, 3, 2)),
      ndraws
    )
  }
  arrays <- list(weight = dirichlet_draws(ndraws, vapply(components, `[[`, 0, "size")))
  shapes <- list(weight = labelled(ids))
  if (length(fit$scales)) {
    normals <- normal_draws(fit, ndraws)
    each <- function(x) rep(x, each = ndraws * length(ids))
    arrays$mean <- by_column(lapply(normals, `[[`, "mean")) * each(fit$scales) + each(fit$centres)
    arrays$sd <- by_column(lapply(normals, `[[`, "sd")) * each(fit$scales)
    shapes$sd <- shapes$mean <- labelled(ids, names(fit$scales))
  }
  if (length(fit$count_means)) {
    arrays$rate <- by_column(lapply(components, function(component) {
      gamma_draws(ndraws, component$rates$shape, component$rates$rate)
    }))
    shapes$rate <- labelled(ids, names(fit$count_means))
  }
  levels <- fit$recipe$levels
  if (length(levels)) {
    arrays$share <- by_column(lapply(components, function(component) {
      unlist(lapply(component$shares, dirichlet_draws, ndraws = ndraws), use.names = FALSE)
    }))
    shapes$share <- labelled(ids, paste0(rep(names(levels), lengths(levels)), "=", unlist(levels)))
  }
  list(shapes = shapes, posterior = evenly_weighted(named_draws(arrays, shapes)))
}
