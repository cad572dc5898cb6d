#' @importFrom nlme fixef
#' @export
nlme::fixef

#' @importFrom nlme ranef
#' @export
nlme::ranef

#' @importFrom nlme VarCorr
#' @export
nlme::VarCorr

#' Coefficients, group effects and their covariances
#'
#' These follow lme4's functions of the same names, with posterior means in place of its estimates.
#' Nested factors are named as in the draws, so `(1 | a/b)` gives `a` and `a:b`.
#'
#' @param object,x A fit made by [vi_glm()], or for `print()` and `as.data.frame()` a value of these
#'   functions.
#' @param sigma A number, which the generic requires. It is not used.
#' @param digits A whole number: the significant digits to print.
#' @param ... Not used.
#' @return
#' * `fixef()`: a named vector. An ordinal fit's thresholds come first, as `Intercept[k]`.
#' * `vcov()`: the posterior covariance of those.
#' * `ranef()`: a data frame of levels by terms for each grouping factor. Its attribute `postVar`
#'   holds each level's posterior covariance. `as.data.frame()` gives one row for each effect.
#' * `coef()`: the coefficients plus the group effects, for each grouping factor, or `fixef()` if
#'   there is none or the fit is categorical.
#' * `VarCorr()`: a covariance matrix for each grouping factor, built from the posterior means in its
#'   attributes `stddev` and `correlation`. `as.data.frame()` gives one row for each entry.
#' * `sigma()`: the posterior mean of `sigma`, or 1 for a family that has none.
#' @examples
#' fit <- vi_glm(weight ~ Time + (Time | Chick), ChickWeight)
#' fixef(fit)
#' head(as.data.frame(ranef(fit)))
#' VarCorr(fit)
#' @export
fixef.elbo_glm <- function(object, ...) drop_row(object$posterior$weights %*% fixef_draws(object))

drop_row <- function(row) setNames(as.vector(row), colnames(row))

fixef_draws <- function(fit) {
  if (is.null(fit$response$categories)) {
    return(coefficient_draws(fit, fit$posterior$globals))
  }
  draws <- parameter_draws(fit, fit$posterior)
  draws <- draws[, is_coefficient(colnames(draws)), drop = FALSE]
  `colnames<-`(draws, sub("^bs?_", "", colnames(draws)))
}

# A categorical fit has a set of results for each category, which join under names such as "herd:b".
joined_components <- function(fit, f) {
  parts <- by_component(fit, NULL, function(component, sample) {
    setNames(
      f(component),
      sprintf("%s%s", grouping_names(fit$groupings), sub("(.*)_", ":\\1", component$prefix %||% ""))
    )
  })
  unlist(parts, recursive = FALSE) %||% list()
}

#' @rdname fixef.elbo_glm
#' @export
vcov.elbo_glm <- function(object, ...) {
  cov.wt(fixef_draws(object), object$posterior$weights, method = "ML")$cov
}

#' @rdname fixef.elbo_glm
#' @export
ranef.elbo_glm <- function(object, ...) {
  structure(
    joined_components(object, function(fit) {
      lapply(seq_along(fit$groupings), effect_table, fit = fit)
    }),
    class = "elbo_ranef"
  )
}

effect_table <- function(fit, f) {
  grouping <- fit$groupings[[f]]
  moments <- effect_moments(fit, f)
  columns <- grouping$columns
  means <- t(effect_transform(fit, grouping) %*% moments$mean)
  covariances <- pair_transform(fit, grouping) %*% moments$covariance
  structure(
    as.data.frame(`dimnames<-`(means, list(grouping$levels, columns))),
    postVar = array(
      covariances,
      c(length(columns), length(columns), nrow(means)),
      list(columns, columns, NULL)
    )
  )
}

#' @rdname fixef.elbo_glm
#' @export
print.elbo_ranef <- function(x, digits = 4, ...) {
  print(unclass(x), digits = digits)
  invisible(x)
}

#' @rdname fixef.elbo_glm
#' @export
as.data.frame.elbo_ranef <- function(x, ...) {
  do.call(
    rbind,
    unname(Map(
      function(name, table) {
        variances <- lapply(seq_along(table), function(j) attr(table, "postVar")[j, j, ])
        data.frame(
          grpvar = name,
          term = rep(names(table), each = nrow(table)),
          grp = rownames(table),
          condval = unlist(table, use.names = FALSE),
          condsd = sqrt(unlist(variances))
        )
      },
      names(x),
      x
    ))
  )
}

#' @rdname fixef.elbo_glm
#' @export
coef.elbo_glm <- function(object, ...) {
  fixed <- fixef(object)
  if (!length(object$groupings) || is_categorical(object)) {
    return(fixed)
  }
  lapply(ranef(object), function(effects) {
    table <- structure(effects, postVar = NULL)
    for (name in names(fixed)) {
      table[[name]] <- fixed[[name]] + (effects[[name]] %||% 0)
    }
    table[union(names(fixed), names(effects))]
  })
}

#' @rdname fixef.elbo_glm
#' @export
sigma.elbo_glm <- function(object, ...) {
  draws <- parameter_draws(object, object$posterior)
  if ("sigma" %in% colnames(draws)) sum(object$posterior$weights * draws[, "sigma"]) else 1
}

#' @rdname fixef.elbo_glm
#' @export
VarCorr.elbo_glm <- function(x, sigma = 1, ...) {
  structure(
    joined_components(x, covariance_matrices),
    sc = sigma.elbo_glm(x),
    useSc = x$family$link == "identity",
    class = "elbo_varcorr"
  )
}

covariance_matrices <- function(x) {
  weights <- x$posterior$weights
  natural <- core_natural_parameters(x$structure, x$posterior$theta)
  Map(
    function(grouping, flat) {
      width <- length(grouping$columns)
      sds <- scale_draws(grouping, flat)$sds
      correlations <- flat /
        (sds[, rep(seq_len(width), width)] * sds[, rep(seq_len(width), each = width)])
      stddev <- setNames(drop(weights %*% sds), grouping$columns)
      correlation <- matrix(
        weights %*% correlations,
        width,
        dimnames = list(grouping$columns, grouping$columns)
      )
      structure(correlation * outer(stddev, stddev), stddev = stddev, correlation = correlation)
    },
    x$groupings,
    group_covariances(x, natural)
  )
}

#' @rdname fixef.elbo_glm
#' @export
as.data.frame.elbo_varcorr <- function(x, ...) {
  entries <- Map(
    function(name, covariance) {
      columns <- colnames(covariance)
      # Columns of different terms have no correlation to report.
      pairs <- which(upper.tri(covariance) & covariance != 0, arr.ind = TRUE)
      data.frame(
        grp = name,
        var1 = c(columns, columns[pairs[, 1]]),
        var2 = c(rep(NA_character_, length(columns)), columns[pairs[, 2]]),
        vcov = c(diag(covariance), covariance[pairs]),
        sdcor = c(attr(covariance, "stddev"), attr(covariance, "correlation")[pairs]),
        row.names = NULL
      )
    },
    names(x),
    x
  )
  residual <- data.frame(
    grp = "Residual",
    var1 = NA_character_,
    var2 = NA_character_,
    vcov = attr(x, "sc")^2,
    sdcor = attr(x, "sc")
  )
  do.call(rbind, c(unname(entries), list(residual[attr(x, "useSc"), ], make.row.names = FALSE)))
}

#' @rdname fixef.elbo_glm
#' @export
print.elbo_varcorr <- function(x, digits = 4, ...) {
  table <- as.data.frame(x)
  term <- ifelse(
    is.na(table$var2),
    sprintf("sd(%s)", table$var1),
    sprintf("cor(%s, %s)", table$var1, table$var2)
  )
  term <- gsub("(Intercept)", "Intercept", replace(term, is.na(table$var1), "sigma"), fixed = TRUE)
  print(
    data.frame(Group = table$grp, Parameter = term, Mean = format(table$sdcor, digits = digits)),
    right = FALSE,
    row.names = FALSE
  )
  invisible(x)
}

#' @export
describe.elbo_glm <- function(fit) {
  dropped <- length(fit$na.action)
  groups <- vapply(
    fit$groupings,
    function(grouping) sprintf("%s (%s)", grouping$name, big(length(grouping$levels))),
    ""
  )
  c(
    Formula = deparse1(fit$formula),
    Family = sprintf("%s (%s link)", fit$family$family, fit$family$link),
    Response = if (!is.null(fit$response$success)) {
      sprintf('the chance of "%s"', fit$response$success)
    } else if (is_categorical(fit)) {
      sprintf('each category against "%s"', fit$response$categories[1])
    } else if (is_ordinal(fit)) {
      strtrim(paste(fit$response$categories, collapse = " < "), 100)
    },
    Rows = paste0(
      big(fit$nobs),
      if (dropped) sprintf(" (%s more had missing values)", big(dropped))
    ),
    Groups = if (length(groups)) toString(groups),
    Method = paste0(
      if (fit$method$approx == "meanfield") "mean-field" else fit$method$approx,
      ", ",
      if (fit$method$divergence == "kl") "KL(q||p)" else "KL(p||q)",
      if (fit$method$correct) ", corrected"
    )
  )
}
