# Users' priors on coefficients. The core takes each of its own coefficients to be normal(0, 2.5), so a
# coefficient with a prior gets an axis of its own, shifted and scaled to make that so.

# For each column, the names and classes by which a prior may reach it.
coefficient_targets <- function(model, prefix) {
  names <- coefficient_names(model, prefix)
  classes <- replace(sub("_.*", "", names), model$columns == "(Intercept)", NA)
  Map(function(name, class) c(name, class[!is.na(class)]), names, classes)
}

# The default basis. Where the columns are redundant, those that have a prior of their own play no part.
default_basis <- function(sums, own) {
  basis <- if (!any(own) || length(own) < sums$size) whitening_basis(sums)
  if (!any(own) || length(basis$kept) == length(own)) {
    return(basis)
  }
  basis <- whitening_basis(some_columns(sums, which(!own)))
  basis$kept <- which(!own)[basis$kept]
  basis$centre <- sums$centre
  basis
}

# Adds to `basis` the `shift`, for which coefficients = shift + scale × to_original × the core's, and the
# `other_priors`, which are not normal. `centre` is the prior mean of the intercept.
with_coefficient_priors <- function(basis, model, priors, prefix, centre, means) {
  scale <- model$response$scale
  shift <- centre * (basis$constant %||% numeric(length(basis$kept)))
  sds <- prior_scale * scale * sqrt(rowSums(basis$to_original^2))
  texts <- replace(
    character(length(model$columns)),
    basis$kept,
    sprintf("normal(%s, %s)", signif(shift, 3), signif(sds, 3))
  )
  intercept <- match("(Intercept)", model$columns)
  texts[intercept[!is.na(intercept)]] <- sprintf(
    "normal(%s, %s) at the column means",
    signif(centre, 3),
    signif(prior_scale * scale, 3)
  )
  targets <- coefficient_targets(model, prefix)
  if (is_ordinal(model)) {
    if (any(startsWith(names(priors$given) %||% "", "b_Intercept"))) {
      refuse("An ordinal fit's thresholds take only their default prior.", "bad_prior")
    }
    texts[1] <- "ordered normal(link(cumulative share), 2.5) at the column means"
  }
  used <- which(
    nzchar(texts) | !vapply(targets, function(each) is.null(find_prior(priors, each)), NA)
  )
  chosen <- Map(function(j) claim_prior(priors, targets[[j]], texts[j]), used)
  own <- used[lengths(chosen) > 0]
  if (!length(own)) {
    return(c(basis, list(shift = shift, other_priors = list())))
  }

  chosen <- Map(normal_stand_in, Filter(length, chosen), sds[match(own, basis$kept)])
  first <- setdiff(intercept, c(own, NA))
  rest <- setdiff(basis$kept, c(own, first))
  transform <- matrix(0, length(model$columns), length(used))
  # The remaining coefficients keep their marginal default, whose root is this triangle.
  if (length(rest)) {
    transform[rest, length(first) + seq_along(rest)] <- t(qr.R(qr(
      t(basis$to_original[match(rest, basis$kept), , drop = FALSE]),
      tol = 0
    )))
  }
  axes <- length(first) + length(rest) + seq_along(own)
  transform[cbind(own, axes)] <- vapply(chosen, `[[`, 0, "unit") / scale
  shifts <- replace(
    numeric(nrow(transform)),
    c(rest, own),
    c(shift[match(rest, basis$kept)], vapply(chosen, `[[`, 0, "shift"))
  )
  if (length(first)) {
    transform[first, ] <- replace(-means %*% transform, 1, 1)
    shifts[first] <- centre - sum(means * shifts)
  }
  chosen <- Map(c, chosen, coefficient = axes)
  list(
    centre = basis$centre,
    basis = rbind(basis$centre %*% transform, transform),
    kept = used,
    to_original = transform[used, , drop = FALSE],
    shift = shifts[used],
    moved = shifts - replace(numeric(length(shifts)), basis$kept, shift),
    other_priors = Filter(function(prior) prior$name != "normal" || is_bounded(prior), chosen)
  )
}

is_bounded <- function(prior) {
  prior$name != "horseshoe" && any(is.finite(unlist(support_of(as_distribution(prior)))))
}

# The normal that the Gaussian algebra uses in a prior's place. Importance weights make up the difference.
normal_stand_in <- function(prior, default_sd) {
  quantiles <- if (prior$name %in% c("flat", "horseshoe")) {
    c(-1, 0, 1) * 4 * (if (is.na(default_sd)) 1 else default_sd)
  } else {
    distribution_quantile(as_distribution(prior), c(0.05, 0.5, 0.95))
  }
  unit <- (quantiles[3] - quantiles[1]) / (2 * qnorm(0.95)) / prior_scale
  c(
    prior,
    list(
      unit = unit,
      shift = quantiles[2],
      power = 1,
      log_mass = 0,
      lower = -Inf,
      upper = Inf,
      start = 0
    )
  )
}
