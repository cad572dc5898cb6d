# mgcv's smooths. Each is an unpenalised part, which joins the coefficients, and one or more *blocks* of
# independent effects with one scale, which the core takes as a factor with a single level.

is_smooth <- function(expr) call_name(expr) %in% c("s", "t2", "te", "ti")

parse_smooth <- function(expr, env) {
  if (call_name(expr) %in% c("te", "ti")) {
    refuse(
      c(
        "{.code {deparse1(expr)}} has penalties that overlap, which is not supported.",
        i = "Use {.fn t2} instead."
      ),
      "bad_formula"
    )
  }
  rlang::check_installed("mgcv", "for smooths.")
  if (all(nzchar(rlang::names2(as.list(expr)[-1])))) {
    refuse("{.code {deparse1(expr)}} needs a variable, as in {.code s(x)}.", "bad_formula")
  }
  spec <- asking_mgcv(
    eval(`[[<-`(expr, 1, call("::", quote(mgcv), as.name(call_name(expr)))), env),
    deparse1(expr),
    "See {.code ?mgcv::s} for its arguments."
  )
  names <- c(spec$term, setdiff(spec$by, "NA"))
  list(spec = spec, names = names, variables = lapply(names, str2lang))
}

# Gives mgcv's errors and warnings a class, and the `label` of the smooth that they are about.
asking_mgcv <- function(code, label, advice) {
  withCallingHandlers(
    tryCatch(code, error = function(error) {
      refuse(
        c("The smooth {.code {label}} can't be made.", x = "{conditionMessage(error)}", i = advice),
        "bad_formula"
      )
    }),
    warning = function(warning) {
      caution(c("mgcv warns about {.code {label}}.", `!` = "{conditionMessage(warning)}"), "smooth")
      tryInvokeRestart("muffleWarning")
    }
  )
}

# mgcv's view of a frame: the smooth's variables, under its names for them.
smooth_data <- function(smooth, frame) {
  data <- frame[names(attr(smooth$recipe$terms, "dataClasses"))]
  for (name in names(smooth$recipe$levels)) {
    ordered <- attr(smooth$recipe$terms, "dataClasses")[[name]] == "ordered"
    data[[name]] <- factor(
      with_levels(data[[name]], smooth$recipe$levels[[name]], name),
      smooth$recipe$levels[[name]],
      ordered = ordered
    )
  }
  list2DF(setNames(lapply(data, function(x) if (is.factor(x)) x else as.double(x)), smooth$names))
}

# A `by` factor makes several smooths of one term.
make_smooths <- function(parsed, frame, weights, env) {
  shared <- list(
    names = parsed$names,
    recipe = make_recipe(one_sided_terms(sum_of(parsed$variables), env), frame)
  )
  data <- smooth_data(shared, frame)
  made <- function(code) {
    asking_mgcv(
      code,
      parsed$spec$label,
      "It needs numbers, with at least {.arg k} distinct values."
    )
  }
  bases <- made(mgcv::smoothCon(parsed$spec, data, absorb.cons = TRUE, modCon = 3))
  lapply(bases, function(basis) {
    random <- made(mgcv::smooth2random(basis, names(data), type = 2))
    size <- ncol(basis$X)
    transform <- (random$trans.U %||% diag(size)) * rep(random$trans.D %||% 1, each = size)
    block <- random$pen.ind %||% integer(size)
    x <- basis$X %*% transform
    if (
      length(block) != size ||
        length(random$rand) != max(block) ||
        inherits(basis, "fs.interaction")
    ) {
      refuse("The smooth {.code {basis$label}} is of a kind that is not supported.", "bad_formula")
    }
    # Unit effects give a curve of unit sd, over the rows that the smooth is for.
    active <- weights * (rowSums(abs(x)) > 0)
    for (k in seq_len(max(block))) {
      variance <- sum(apply(x[, block == k, drop = FALSE], 2, function(column) {
        weighted_moments(column, active)$sd^2
      }))
      transform[, block == k] <- transform[, block == k] / sqrt(variance)
    }
    smooth <- c(
      shared,
      list(
        title = basis$label,
        label = gsub("[(),]", "", basis$label),
        transform = transform,
        block = block
      )
    )
    c(
      smooth,
      list(
        basis = replace(basis, c("X", "S"), list(basis$X[0, , drop = FALSE], NULL)),
        fitted = split_columns(smooth, basis$X)
      )
    )
  })
}

# The unpenalised columns, and then each block.
split_columns <- function(smooth, x) {
  lapply(0:max(smooth$block), function(k) x %*% smooth$transform[, smooth$block == k, drop = FALSE])
}

# Rows with a missing value get zeros, and are left out later.
smooth_columns <- function(smooth, frame) {
  data <- smooth_data(smooth, frame)
  complete <- complete.cases(data)
  x <- matrix(0, nrow(data), length(smooth$block))
  if (any(complete)) {
    x[complete, ] <- mgcv::PredictMat(smooth$basis, data[complete, , drop = FALSE])
  }
  split_columns(smooth, x)
}

# From each smooth's `split_columns()`: more `blocks` of the model matrix, and more `factors`.
smooth_design <- function(columns) {
  as_factor <- function(z) {
    list(level = rep(1L, nrow(z)), columns = lapply(seq_len(ncol(z)), function(j) z[, j]))
  }
  list(
    blocks = lapply(columns, `[[`, 1),
    factors = lapply(unlist(lapply(columns, `[`, -1), recursive = FALSE), as_factor)
  )
}

unpenalised_names <- function(smooths) {
  unlist(lapply(smooths, function(smooth) {
    sprintf("%s_%d", smooth$label, seq_len(sum(smooth$block == 0)))
  }))
}

# For each block: its `name` and `width`, and which smooth is its `owner`.
smooth_blocks <- function(smooths) {
  widths <- lapply(smooths, function(smooth) tabulate(smooth$block, max(smooth$block)))
  owner <- rep(seq_along(smooths), lengths(widths))
  list(
    name = sprintf("%s_%d", vapply(smooths, `[[`, "", "label")[owner], sequence(lengths(widths))),
    width = unlist(widths),
    owner = owner
  )
}
