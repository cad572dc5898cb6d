test_that("bad values get an error that names their column and row", {
  spoil <- function(column, value) replace(study, column, list(replace(study[[column]], 7, value)))
  refused <- function(expr, pattern) expect_error(expr, pattern, class = "elbo_bad_data")
  refused(vi_glm(count ~ x, spoil("count", -1), poisson()), "count.*row 7.*-1")
  refused(vi_glm(count ~ x, spoil("count", 0.5), negbinomial()), "count.*row 7")
  refused(vi_glm(cost ~ x, spoil("cost", 0), Gamma("log")), "cost.*positive")
  refused(vi_glm(cbind(wins, trials - wins) ~ x, spoil("wins", 99), binomial()), "wins.*row 7")
  refused(vi_glm(wins ~ x, study, binomial()), "wins.*cbind")
  refused(vi_glm(wins / trials ~ x, study, binomial()), "wins/trials.*weights")
  refused(vi_glm(diet ~ x, study, binomial()), "diet.*two categories")
  refused(vi_glm(diet ~ x, study), "diet.*numbers")
  refused(vi_glm(as.character(grade) ~ x, study, cumulative()), "grade.*order")
  refused(vi_glm(y ~ x, spoil("y", Inf)), "y.*finite.*row 7")
  refused(vi_glm(y ~ log(hours), spoil("hours", 0)), "log\\(hours\\).*-Inf")
  refused(vi_glm(y ~ (x | clinic), spoil("x", Inf)), "x.*finite")
  refused(
    vi_glm(count ~ x, spoil("hours", 0), poisson(), offset = log(hours)),
    "offset = log\\(hours\\)"
  )
  refused(vi_glm(y ~ x, spoil("trials", -2), weights = trials), "trials.*negative")
  refused(vi_glm(y ~ x, spoil("x", NA), na.action = na.pass), "x.*missing")
  refused(vi_glm(y ~ x, transform(study, y = 3)), "y.*never varies")
  refused(vi_glm(y ~ x + (1 | site), transform(study, site = "a")), "site.*one level")
  refused(vi_glm(y ~ x + site, transform(study, site = "a")), "site")
  refused(vi_glm(y ~ x, transform(study, x = NA)), "no rows")
})

test_that("unknown columns are named, also where a function has the name", {
  expect_error(vi_glm(y ~ x + (1 | klinik), study), "klinik", class = "elbo_unknown_column")
  expect_error(vi_glm(y ~ time, study), "time", class = "elbo_unknown_column")
  expect_error(vi_glm(y ~ x, study, weights = ww), "ww", class = "elbo_unknown_column")
})

test_that("users' text is never read as a message template", {
  d <- setNames(data.frame(-1:2, 1:4), c("{stop('run')}", "x"))
  expect_error(
    vi_glm(`{stop('run')}` ~ x, d, poisson()),
    "{stop('run')}",
    fixed = TRUE,
    class = "elbo_bad_data"
  )
})

test_that("families may be objects, functions, names or other packages' objects", {
  fit <- vi_glm(count ~ x, study, negbinomial())
  for (family in list(negbinomial, "negbinomial", list(family = "nbinom2", link = "log"))) {
    expect_identical(fixef(vi_glm(count ~ x, study, family)), fixef(fit))
  }
  expect_identical(family(fit)$linkinv(0), 1)
  expect_error(
    vi_glm(cost ~ x, study, Gamma),
    'Gamma("log")',
    fixed = TRUE,
    class = "elbo_bad_family"
  )
  expect_error(vi_glm(count ~ x, study, quasipoisson), "quasipoisson", class = "elbo_bad_family")
})

test_that("column types do not change the posterior", {
  skip_if_not_installed("tibble")
  formula <- y ~ x + diet + (1 | clinic)
  clean <- vi_glm(formula, transform(study, diet = factor(as.character(diet))))
  messy <- transform(study, diet = as.character(diet), clinic = 1e5 * as.integer(clinic))
  messy$x <- cbind(messy$x)
  fit <- vi_glm(formula, tibble::as_tibble(messy))
  expect_same_posterior(fit, clean)
  expect_identical(rownames(ranef(fit)$clinic)[1], "100000")
  typed <- data.frame(x = study$x[1], diet = study$diet[1], clinic = "100000")
  expect_equal(predict(fit, typed), predict(clean)[1])
})

test_that("missing values and unused levels are left out, and reported", {
  d <- study
  d$x[d$diet == "low"] <- NA
  fit <- vi_glm(y ~ x + diet + (1 | clinic), d, na.action = na.exclude)
  expect_same_posterior(fit, vi_glm(y ~ x + diet + (1 | clinic), droplevels(na.omit(d))))
  expect_identical(unname(is.na(residuals(fit))), is.na(d$x))
  expect_output(print(fit), paste(sum(is.na(d$x)), "more had missing values"))
})

test_that("models past a limit are refused at once", {
  expect_error(vi_glm(y ~ x * diet, study[1:5, ]), "too few", class = "elbo_too_few_rows")
  expect_error(
    vi_glm(y ~ (factor(ward):clinic | rater), study),
    "limit is 20",
    class = "elbo_too_large"
  )
  d <- data.frame(y = 1:1e4, a = rep(1:5000, 2), b = rep(1:5000, each = 2))
  expect_error(
    vi_glm(y ~ (1 | a) + (1 | b), d, control = vi_control(crossed = "dense")),
    "limit is 4000",
    class = "elbo_too_large"
  )
})

test_that("settings are checked", {
  expect_error(vi_control(threads = 0), "threads", class = "elbo_bad_argument")
  expect_error(vi_control(tolerance = -1), "tolerance", class = "elbo_bad_argument")
  expect_error(vi_glm(y ~ x, study, control = list()), "vi_control", class = "elbo_bad_argument")
})

test_that("a factor response keeps its success when only that level is present", {
  d <- data.frame(y = factor(rep("yes", 20), c("no", "yes")), x = 1:20)
  fit <- vi_glm(y ~ x, d, binomial)
  expect_gt(mean(fitted(fit)), 0.9)
  expect_output(print(fit), 'the chance of "yes"')
  expect_error(vi_glm(as.character(y) ~ x, d, binomial), "two categories", class = "elbo_bad_data")
})

test_that("numeric levels match by value, and stay labels in rvars", {
  d <- transform(study, id = factor(as.integer(clinic) * 1e5))
  fit <- vi_glm(y ~ x + (1 | id), d)
  expect_equal(
    predict(fit, data.frame(x = d$x[1], id = 1e5), allow.new.levels = TRUE),
    predict(fit)[1]
  )
  expect_identical(dimnames(posterior::as_draws_rvars(fit)$r_id), list(levels(d$id), "Intercept"))
})

test_that("new data can't silently take old columns or other units of time", {
  d <- transform(study, day = as.Date("2020-01-01") + trials)
  for (fit in list(
    vi_glm(count ~ x, d, poisson, offset = log(d$hours)),
    vi_glm(count ~ x + log(d$hours), d, poisson)
  )) {
    expect_error(predict(fit, d[240:1, ]), "can't be evaluated", class = "elbo_unknown_column")
  }
  expect_error(
    predict(vi_glm(y ~ day, d), data.frame(day = as.POSIXct(d$day))),
    "was Date",
    class = "elbo_bad_data"
  )
})

test_that("common slips get messages that name them", {
  expect_error(vi_glm(y ~ x, study, subset = x > 99), "Check `subset`")
  expect_error(vi_glm(y ~ x, transform(study, x = NA_real_)), "missing value, in `x`")
  expect_error(vi_glm(y ~ diag(x | clinic), study), "not supported")
  expect_error(vi_glm(study, y ~ x), "not a data frame")
  expect_error(vi_glm(y ~ x, study, weights = "hours"), "without quotes")
  expect_message(vi_glm(y ~ (1 | x), study), class = "elbo_unidentified")
  few <- vi_glm(breaks ~ tension + (1 | wool), warpbreaks, Gamma("log"))
  expect_warning(
    predict(few, warpbreaks[1, ], "response", re.form = NA),
    class = "elbo_unstable_mean"
  )
})
