# Rows that come in batches or lie on a cluster must give the fit of a data frame.

# As a database would hold it: text for factors, in an order that shows few levels to each batch.
stored <- withr::with_seed(1, {
  d <- study[order(study$diet, study$rater), ]
  d[] <- lapply(d, function(x) if (is.factor(x)) as.character(x) else x)
  d$x[c(3, 100)] <- NA
  names(d)[names(d) == "hours"] <- 'hours"; DROP TABLE study; --'
  d$hours <- study$hours
  `row.names<-`(d, NULL)
})

scattered_models <- list(
  list(
    y ~ x * diet + `hours"; DROP TABLE study; --` + (x | clinic / ward) + (1 | rater),
    gaussian()
  ),
  list(cbind(wins, trials - wins) ~ poly(hours, 2, raw = TRUE) + (1 | clinic), binomial()),
  list(count ~ x + factor(ward) + offset(log(hours)) + (1 | clinic), negbinomial()),
  list(factor(grade, c("poor", "fair", "good", "best"), ordered = TRUE) ~ x + diet, cumulative())
)

in_batches <- function(...) vi_control(chunk_rows = 50, threads = 1, ...)

expect_same_fit <- function(fit, whole) {
  expect_same_posterior(fit, whole, 1e-6)
  testthat::expect_identical(nobs(fit), nobs(whole))
  testthat::expect_equal(ranef(fit), ranef(whole), tolerance = 1e-5)
  testthat::expect_equal(predict(fit, stored), predict(whole, stored), tolerance = 1e-5)
  testthat::expect_equal(elbo(fit), elbo(whole), tolerance = 1e-6)
}

local_database <- function(env = parent.frame()) {
  skip_without("DBI", "RSQLite")
  connection <- withr::local_db_connection(DBI::dbConnect(RSQLite::SQLite()), .local_envir = env)
  DBI::dbWriteTable(connection, "study", stored)
  connection
}

everything <- function(connection) DBI::dbSendQuery(connection, "SELECT * FROM study")

test_that("a query gives the fit of a data frame, and leaves no files", {
  connection <- local_database()
  for (model in scattered_models) {
    expect_same_fit(
      vi_glm(model[[1]], everything(connection), model[[2]], control = in_batches()),
      vi_glm(model[[1]], stored, model[[2]])
    )
  }
  expect_length(list.files(tempdir(), "^elbo"), 0)
})

test_that("weights, subsets, priors and sparse factors work in batches", {
  connection <- local_database()
  fit <- function(data, ...) {
    vi_glm(
      count ~ x + diet + (1 | clinic) + (1 | rater),
      data,
      poisson(),
      weights = trials - 2,
      subset = diet != "low",
      prior = list(b_x ~ normal(0, 1)),
      control = vi_control(crossed = "sparse", ...)
    )
  }
  expect_same_posterior(fit(everything(connection), chunk_rows = 50), fit(stored), 1e-6)
})

test_that("a lazy table and an Arrow stream are read like a query", {
  skip_without("dbplyr", "dplyr", "nanoarrow")
  model <- scattered_models[[1]][[1]]
  whole <- vi_glm(model, stored)
  expect_same_fit(vi_glm(model, dplyr::tbl(local_database(), "study")), whole)
  batches <- lapply(split(stored, rep(1:4, each = 60)), nanoarrow::as_nanoarrow_array)
  expect_same_fit(vi_glm(model, nanoarrow::basic_array_stream(batches)), whole)
})

test_that("an Arrow dictionary keeps the order of its levels, and a stream is read once", {
  skip_without("nanoarrow")
  d <- data.frame(x = study$x, diet = study$diet, won = factor(study$wins > 2, c(TRUE, FALSE)))
  stream <- nanoarrow::as_nanoarrow_array_stream(d)
  fit <- vi_glm(won ~ x + diet, stream, binomial())
  expect_equal(fixef(fit), fixef(vi_glm(won ~ x + diet, d, binomial())), tolerance = 1e-6)
  expect_error(update(fit), "already been read", class = "elbo_bad_data")
})

test_that("ids that would merge as numbers are refused", {
  query <- DBI::dbSendQuery(
    local_database(),
    "SELECT y, 9007199254740992 + rowid % 20 AS id FROM study"
  )
  expect_error(vi_glm(y ~ (1 | id), query), "`id`.*too large", class = "elbo_bad_data")
})

test_that("what needs all the rows at once is refused by name", {
  connection <- local_database()
  refused <- function(formula, name, class) {
    expect_error(
      vi_glm(formula, everything(connection), control = in_batches()),
      name,
      fixed = TRUE,
      class = class
    )
  }
  refused(y ~ poly(hours, 2), "poly(hours, 2)", "elbo_not_row_wise")
  refused(y ~ scale(hours), "scale(hours)", "elbo_not_row_wise")
  refused(y ~ I(hours - mean(hours)), "mean(hours)", "elbo_not_row_wise")
  refused(y ~ cut(hours, 3), "cut(hours, 3)", "elbo_not_row_wise")
  refused(y ~ ifelse(is.na(x), mean(x, na.rm = TRUE), x), "mean(x", "elbo_not_row_wise")
  refused(y ~ s(hours), "hours", "elbo_needs_data_frame")
  refused(y ~ absent, "absent", "elbo_error")
  fit <- vi_glm(y ~ x, everything(connection))
  expect_error(predict(fit), "newdata", class = "elbo_needs_data_frame")
})

test_that("a query that is spent or empty is refused", {
  connection <- local_database()
  query <- everything(connection)
  vi_glm(y ~ x, query)
  expect_error(vi_glm(y ~ x, query), "already been read", class = "elbo_bad_data")
  nothing <- DBI::dbSendQuery(connection, "SELECT * FROM study WHERE y > 100")
  expect_error(vi_glm(y ~ x, nothing), "no rows", class = "elbo_bad_data")
})

withr::local_options(socketOptions = "no-delay")

# Gives each worker the rows of half the clinics. A third worker gets none.
local_shards <- function(cluster, env = parent.frame()) {
  withr::defer(try(parallel::stopCluster(cluster), silent = TRUE), env)
  own_rows <- function(worker) stored[(stored$clinic > "c10") + 1 == worker, ]
  environment(own_rows) <- list2env(list(stored = stored), parent = baseenv())
  vi_shards(cluster, own_rows)
}

test_that("two workers give the fit of a data frame", {
  skip_on_cran()
  shards <- local_shards(parallelly::makeClusterPSOCK(2))
  for (model in scattered_models) {
    expect_same_fit(
      vi_glm(model[[1]], shards, model[[2]], control = vi_control(threads = 1)),
      vi_glm(model[[1]], stored, model[[2]])
    )
  }
})

test_that("workers use the caller's constants, and must agree on a column's type", {
  skip_on_cran()
  shards <- local_shards(parallelly::makeClusterPSOCK(2))
  parallel::clusterEvalQ(shards$cluster, unit <- 2)
  rlang::local_bindings(unit = 10, .env = globalenv())
  model <- as.formula("y ~ I(x * unit)", globalenv())
  expect_same_posterior(vi_glm(model, shards), vi_glm(model, stored), 1e-6)
  mixed <- function(worker) data.frame(y = 1:4, g = if (worker == 1) 1:2 else factor(3:4))
  environment(mixed) <- baseenv()
  expect_error(
    vi_glm(y ~ (1 | g), vi_shards(shards$cluster, mixed)),
    "`g`.*text",
    class = "elbo_bad_data"
  )
})

test_that("so do mirai's workers, which take calls in any order, with a sparse factor", {
  skip_on_cran()
  skip_without("mirai")
  shards <- local_shards(mirai::make_cluster(3))
  control <- vi_control(threads = 1, crossed = "sparse")
  model <- y ~ x + (1 | clinic) + (1 | rater)
  expect_same_fit(
    vi_glm(model, shards, control = control),
    vi_glm(model, stored, control = control)
  )
})

test_that("a mirai cluster that has lost a worker gives an error, though the other takes its calls", {
  skip_on_cran()
  skip_on_os("windows")
  skip_without("mirai")
  shards <- local_shards(mirai::make_cluster(2))
  tools::pskill(parallel::clusterCall(shards$cluster, Sys.getpid)[[1]], tools::SIGKILL)
  expect_error(vi_glm(y ~ x, shards), "stopped", class = "elbo_worker_failed")
})

test_that("a worker that dies in a fit gives an error, not an answer", {
  skip_on_cran()
  skip_on_os("windows")
  cluster <- parallelly::makeClusterPSOCK(2)
  shards <- local_shards(cluster)
  parallel::clusterEvalQ(cluster[2], {
    asked <- 0
    die_later <- quote(
      if ((.GlobalEnv$asked <- asked + 1) == 20) tools::pskill(Sys.getpid(), tools::SIGKILL)
    )
    trace("answer_request", die_later, where = asNamespace("elbo"), print = FALSE)
  })
  expect_error(
    vi_glm(count ~ x + (1 | clinic), shards, poisson()),
    "stopped",
    class = "elbo_worker_failed"
  )
})

test_that("a worker's own error names the worker, and leaves the cluster usable", {
  skip_on_cran()
  shards <- local_shards(parallelly::makeClusterPSOCK(2))
  expect_error(
    vi_glm(y ~ x, vi_shards(shards$cluster, "absent")),
    "Worker 1",
    class = "elbo_worker_failed"
  )
  parallel::clusterMap(
    shards$cluster,
    assign,
    "own",
    split(stored, 1:2),
    MoreArgs = list(envir = globalenv())
  )
  expect_same_posterior(
    vi_glm(y ~ x, vi_shards(shards$cluster, "own")),
    vi_glm(y ~ x, stored),
    1e-6
  )
})

test_that("update() with more rows takes fewer sweeps to the same fit", {
  withr::local_seed(1)
  d <- data.frame(g = sample(1000, 22000, TRUE), x = rnorm(22000))
  d$y <- rpois(22000, exp(d$x / 2 + rnorm(1000)[d$g] + rnorm(1000, sd = 0.3)[d$g] * d$x))
  old <- vi_glm(y ~ x + (x | g), d[d$g <= 900, ], poisson())
  warm <- update(old, data = d)
  cold <- vi_glm(y ~ x + (x | g), d, poisson())
  expect_lt(vi_diagnostics(warm)$sweeps, vi_diagnostics(cold)$sweeps)
  expect_same_posterior(warm, cold, 0.1)
  expect_identical(warm$call, cold$call)
})
