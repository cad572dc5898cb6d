# The data and the reported quantities of priors.stan.

families <- c(
  "gaussian",
  "binomial",
  "student",
  "lognormal",
  "Beta",
  "zero_inflated_poisson",
  "zero_inflated_negbinomial",
  "categorical"
)

# One smooth at most, with one penalty.
smooth_parts <- function(formula, data) {
  spec <- mgcv::interpret.gam(formula)$smooth.spec
  if (!length(spec)) {
    return(list(basis = matrix(0, nrow(data), 0)))
  }
  smooth <- mgcv::smoothCon(spec[[1]], data, absorb.cons = TRUE, modCon = 3)[[1]]
  random <- mgcv::smooth2random(smooth, names(data), type = 2)
  label <- gsub("[()]", "", smooth$label)
  list(
    label = label,
    x = `colnames<-`(random$Xf, paste0("bs_", label, "_1")),
    basis = random$rand[[1]] / sqrt(sum(diag(var(random$rand[[1]]))))
  )
}

describe_case <- function(case) {
  data <- case$data
  family <- case$family$family
  fixed <- formula(terms(lme4::nobars(case$formula), data = data, simplify = TRUE))
  smooth <- smooth_parts(fixed, data)
  frame <- model.frame(mgcv::interpret.gam(fixed)$pf, data)
  x <- model.matrix(terms(frame), frame)[, -1, drop = FALSE]
  colnames(x) <- sprintf("b_%s", colnames(x))
  x <- cbind(x, smooth$x)
  response <- model.response(frame)
  y <- as.numeric(response) - (is.factor(response) && family == "binomial")
  linear <- if (family == "lognormal") log(y) else y
  s <- if (case$family$link == "identity") sd(linear) else 1
  bar <- lme4::findbars(case$formula)[[1]]
  z <- if (is.null(bar)) x[, 0] else model.matrix(as.formula(call("~", bar[[2]])), data)
  group <- if (is.null(bar)) factor(rep(1, length(y))) else factor(data[[deparse(bar[[3]])]])
  settings <- modifyList(
    list(kind = 0, location = 0, spread = 1, scale_rate = 0, sigma_rate = 0, lkj_shape = 1),
    case$stan
  )
  by_column <- lapply(settings[1:3], function(value) I(rep_len(value, ncol(x))))
  defaults <- which(by_column$kind == 0)
  covariance <- ((2.5 * s)^2 * solve(cov(x)))[defaults, defaults, drop = FALSE]
  centres <- if (family == "categorical") {
    log(table(y)[-1] / table(y)[1])
  } else {
    case$family$linkfun(mean(linear))
  }
  list(
    family = family,
    means = colMeans(x),
    group = group,
    name = deparse(bar[[3]]),
    label = smooth$label,
    terms = sub("(Intercept)", "Intercept", colnames(z), fixed = TRUE),
    prefixes = if (family == "categorical") paste0(levels(response)[-1], "_") else "",
    data = c(
      by_column,
      settings[4:6],
      list(
        family = match(family, families),
        rows = length(y),
        columns = ncol(x),
        predictors = length(centres),
        y = y,
        s = s,
        x = unname(sweep(x, 2, colMeans(x))),
        intercept_mean = I(as.vector(centres)),
        defaults = length(defaults),
        default_column = I(defaults),
        default_root = if (length(defaults)) unname(t(chol(covariance))) else covariance,
        levels = nlevels(group),
        width = ncol(z),
        level = as.integer(group),
        z = matrix(z, nrow(z)),
        blocks = length(smooth$label),
        smoothed = ncol(smooth$basis),
        basis = matrix(smooth$basis, length(y)),
        block_of = I(rep(1, ncol(smooth$basis)))
      )
    )
  )
}

quantities <- function(draw, model) {
  data <- model$data
  by_predictor <- lapply(seq_along(model$prefixes), function(c) {
    prefix <- model$prefixes[c]
    slopes <- draw[sprintf("slope.%d.%d", c, seq_along(model$means))]
    levels <- seq_len(data$levels)
    width <- seq_len(data$width)
    c(
      setNames(
        data$intercept_mean[c] +
          data$s * draw[[paste0("intercept.", c)]] -
          sum(slopes * model$means),
        sprintf("b_%sIntercept", prefix)
      ),
      setNames(slopes, sub("_", paste0("_", prefix), names(model$means))),
      setNames(
        data$s * draw[sprintf("scale.%d.%d", c, width)],
        sprintf("sd_%s__%s%s", model$name, prefix, model$terms)
      ),
      setNames(
        draw[sprintf("effect.%d.%d.%d", c, levels, rep(width, each = data$levels))],
        sprintf(
          "r_%s[%s,%s%s]",
          model$name,
          levels(model$group),
          prefix,
          rep(model$terms, each = data$levels)
        )
      )
    )
  })
  family <- model$family
  c(
    unlist(by_predictor),
    if (data$width == 2) {
      setNames(
        draw[["root.2.1"]],
        paste0("cor_", model$name, "__", paste(model$terms, collapse = "__"))
      )
    },
    if (data$blocks) setNames(data$s * draw[["smoothness.1"]], sprintf("sds_%s_1", model$label)),
    if (family %in% c("gaussian", "student", "lognormal")) c(sigma = data$s * draw[["dispersion"]]),
    if (family == "student") c(nu = 1 + draw[["nu_less_one"]]),
    if (family == "Beta") c(phi = draw[["dispersion"]]^-2),
    if (family == "zero_inflated_negbinomial") c(shape = draw[["dispersion"]]^-2),
    if (startsWith(family, "zero")) draw["zi"]
  )
}
