#' Fit a Bayesian regression
#'
#' Fits a generalised linear model, with any number of nested and crossed group terms, by
#' variational inference. The default fit is deterministic, is checked against the exact posterior,
#' and warns when it can't be trusted.
#'
#' @param formula A formula, or a string that holds one, in the style of lme4:
#'   `y ~ x + (1 + x | group)`. Group terms may use `||`, `a:b` and `a/b`. Smooths are mgcv's
#'   [s()][mgcv::s()] and [t2()][mgcv::t2()], with their smoothness inferred.
#' @param data A data frame or a list that holds the variables. For data larger than memory, a DBI query, an
#'   Arrow dataset or [vi_shards()]: see below.
#' @param family A family object, function or name: [gaussian()], [binomial()] (logit, probit or
#'   cloglog), [poisson()], `Gamma("log")`, or one of [the package's own][negbinomial()]. Those that brms, MASS
#'   and glmmTMB make for the same distributions work too.
#' @param weights A numeric vector, evaluated in `data`. As in [glm()], these are precisions for the
#'   Gaussian and Gamma families, trials for a binomial proportion, and otherwise multipliers of a
#'   row's log likelihood. A row of weight zero takes no part in the fit.
#' @param offset A numeric vector, evaluated in `data` and again in new data, that is added to the
#'   linear predictor.
#' @param subset A logical or index vector, evaluated in `data`: the rows to use.
#' @param na.action A function or its name, such as [na.omit()]: what to do with missing values.
#' @param contrasts A named list, as for [model.matrix()].
#' @param prior A list of formulas, such as `list(b ~ normal(0, 1), sd ~ exponential(1))`. See below.
#' @param approx A string: `"auto"`, `"structured"` or `"meanfield"`. See the table below.
#' @param divergence A string or number: `"auto"`, `"kl"` or `1` for KL(q||p), or `"forward"` for
#'   KL(p||q).
#' @param control A list made by [vi_control()].
#' @param start A fit of the same model to other rows, to start from. [update()] passes the old fit by itself.
#'
#' @section Approximations:
#' Write \eqn{\beta} for the coefficients, \eqn{u} for the group effects, and \eqn{\theta} for the
#' scales, correlations and family parameters.
#'
#' | `approx` | `divergence` | Method |
#' | --- | --- | --- |
#' | `"structured"` | `"forward"` | The default: \eqn{q(\theta) q(\beta, u \mid \theta)} by expectation propagation |
#' | `"structured"` | `"kl"` | The same family, by natural gradients |
#' | `"meanfield"` | `"kl"` | \eqn{q(\theta) q(\beta) \prod_j q(u_j)} by coordinate ascent |
#'
#' A structured fit is then corrected by quadrature and importance weights, unless
#' `vi_control(correct = FALSE)`. Mean-field intervals are usually far too narrow when there are
#' group terms. So a mean-field or uncorrected fit is compared with the default one, and warns if it
#' differs.
#'
#' The default is weakest where two crossed factors both have thousands of levels with a few binary
#' rows each. It warns when that matters. See [vi_diagnostics()]. Where few rows link the levels of two such
#' factors, the intervals of single effects and predictions are rougher than those of coefficients and scales.
#'
#' @section Priors:
#' The priors are weak and proper, and do not depend on the predictors' units, origins or contrasts.
#' Below, `s` is the sd of the response less the offset for the Gaussian and Student families, that
#' of its log for the lognormal, and 1 otherwise.
#' Means and covariances count a row as often as its trials or its weight.
#'
#' | Parameter | Prior |
#' | --- | --- |
#' | Coefficients | Normal, with mean 0 and covariance `(2.5 s)^2 * solve(cov(X))` |
#' | Intercept, at the column means | Normal(link(mean response) - mean offset, 2.5 s) |
#' | Thresholds, at the column means | Ordered; each normal(link(its cumulative share) + mean offset, 2.5) |
#' | Group scale | Half Student-t(3, 0, 2.5 s / sd(z)), with sd(z) = 1 for an intercept |
#' | Group correlations | LKJ(1), with slopes centred if their term has an intercept |
#' | `sigma` | Exponential with mean s |
#' | `1 / sqrt(shape)`, `1 / sqrt(phi)` | Exponential with mean 1 |
#' | `nu - 1` | Gamma(2, rate 0.1) |
#' | `zi` | Uniform(0, 1) |
#' | A smooth's scale | Half Student-t(3, 0, 2.5 s), where unit effects give a curve of unit sd |
#'
#' Precision weights are scaled to mean 1 for the prior on `sigma` or `shape`, which are reported
#' for a row of weight 1. A model whose columns span no constant takes its moments about zero.
#' Redundant columns are dropped with a message.
#'
#' @section Your own priors:
#' The left side of each formula in `prior` is a parameter's name in the [draws][as_draws.elbo_fit()], or a
#' class: `b` (which leaves out the intercept), `sd`, `cor`, `sd_<group>`, `cor_<group>`, `bs` or `sds`. The
#' more specific one wins, and one that matches nothing is an error. See [prior_summary()].
#'
#' The right side is a continuous distribution of the [model language][elbo_language], or `lkj_corr(eta)`
#' for correlations. Coefficients also take the regularised horseshoe,
#' `horseshoe(df = 1, scale_global = 1, df_global = 1, scale_slab = Inf, df_slab = 4)`.
#'
#' A prior applies to the quantity as the draws report it, and is cut to the values that this can take. The
#' remaining coefficients keep their marginal default. Coefficients with their own priors may be redundant,
#' or outnumber the rows. A term's slopes are not centred if its intercept's scale or its correlations have
#' a prior. Ordinal thresholds take only their default.
#'
#' A categorical response, a horseshoe and a bounded prior on a coefficient are fitted as [vi_blackbox()]
#' fits them, which is slower and takes up to 200,000 effects. So is a fit of up to 20,000 rows that would
#' otherwise fail its checks.
#'
#' @section Large data:
#' `data` may be the result of [DBI::dbSendQuery()], a lazy table of dbplyr, or an Arrow dataset, table or
#' stream. It is read once, in batches, and then closed. The rows wait in temporary files, and memory holds only
#' what belongs to the groups. The answer is the one that a data frame would give.
#'
#' With these sources and with [vi_shards()], a term that depends on other rows, such as `poly(x, 2)` or a smooth,
#' is refused, as are the models that need the black-box engine. The fit does not keep its rows, so give
#' `newdata` to `predict()` and the like. Nor can it fall back on that engine if it fails its checks.
#'
#' @section Limits:
#' Grouping factors may have any number of levels. The coefficients, the smooths' effects and those of crossed
#' factors with up to 100 effects may number 4,000 together. Up to 20 columns may vary by one factor, and an
#' ordinal response may have 50 categories. Time grows with the square of the coefficients, so write a factor
#' with thousands of levels as a group term.
#'
#' @return A list of class `elbo_glm` and `elbo_fit`. It holds plain data, so [saveRDS()] keeps it
#'   whole.
#' @seealso [summary.elbo_fit()], [plot.elbo_fit()], [predict.elbo_glm()], [fixef.elbo_glm()],
#'   [as_draws.elbo_fit()] and [elbo()].
#' @examples
#' fit <- vi_glm(weight ~ Time + Diet + (Time | Chick), ChickWeight)
#' summary(fit)
#'
#' vi_glm(cbind(ncases, ncontrols) ~ I(tobgp > "0-9g/day") + (1 | agegp), esoph, binomial())
#' @export
vi_glm <- function(
  formula,
  data = NULL,
  family = gaussian(),
  weights = NULL,
  offset = NULL,
  subset = NULL,
  na.action = getOption("na.action"),
  contrasts = NULL,
  prior = NULL,
  approx = "auto",
  divergence = "auto",
  control = vi_control(),
  start = NULL
) {
  call <- match.call()
  call$start <- NULL
  formula <- as_two_sided_formula(formula, parent.frame())
  check_argument(
    is.null(data) || is.list(data) || is.environment(data) || is_scattered(data),
    class(data),
    "a data frame, a DBI query, an Arrow dataset or made by vi_shards()",
    "data"
  )
  check_argument(
    is.null(start) || inherits(start, "elbo_glm"),
    class(start),
    "a fit made by vi_glm()",
    "start"
  )
  extras <- as.list(call)[intersect(c("weights", "offset", "subset"), names(call))]
  given <- list(
    format = 1L,
    call = call,
    formula = formula,
    family = resolve_family(family),
    prior = read_priors(prior),
    contrasts = contrasts,
    extras = extras[names(extras) != "subset"],
    request = resolve_method(approx, divergence, check_control(control)),
    control = control
  )
  if (is_scattered(data)) {
    return(fit_scattered(given, data, extras$subset, na.action, start))
  }
  given$parsed <- parse_formula(formula, data)
  frame <- build_frame(given$parsed, data, extras, na.action)
  given$variables <- source_variables(frame, data, extras)
  without_caller(fit_frame(given, frame, start), names(data))
}

resolve_method <- function(approx, divergence, control) {
  refuse_blackbox_settings(control, "vi_glm")
  approx <- check_choice(approx, c("auto", "structured", "meanfield"))
  if (is_number(divergence) && divergence == 1) {
    divergence <- "kl"
  }
  divergence <- check_choice(divergence, c("auto", "kl", "forward"))
  mean_field <- approx == "meanfield"
  if (mean_field && divergence == "forward") {
    refuse(
      '{.code approx = "meanfield"} takes only {.code divergence = "kl"}, not {.val forward}.',
      "bad_argument"
    )
  }
  list(
    approx = if (mean_field) "meanfield" else "structured",
    divergence = if (mean_field || divergence == "kl") "kl" else "forward",
    correct = control$correct && !mean_field,
    max_iter = control$max_iter,
    tolerance = control$tolerance
  )
}

# Gives every formula in the fit an environment that holds only what the formulas use.
without_caller <- function(fit, data_names, subset = NULL) {
  used <- unlist(lapply(
    c(fit$formula, fit$extras, subset, if (!is.call(fit$call$prior)) fit$call$prior),
    all.names
  ))
  env <- slim_environment(setdiff(used, data_names), environment(fit$formula))
  move <- function(formula) `environment<-`(formula, env)
  if (inherits(fit$call$formula, "formula")) {
    fit$call$formula <- move(fit$call$formula)
  }
  fit$formula <- move(fit$formula)
  if (is.list(fit$call$prior) || inherits(fit$call$prior, "formula")) {
    fit$call$prior <- lapply(c(fit$call$prior), move)
  }
  if (!is.null(fit$frame)) {
    attr(fit$frame, "terms") <- move(attr(fit$frame, "terms"))
  }
  for (part in intersect(c("parsed", "recipe", "groupings", "smooths"), names(fit))) {
    fit[[part]] <- rapply(fit[[part]], move, "terms", how = "replace")
  }
  fit
}
