# Small data frames with the flaws of real ones, for the cases of helper-random-input.R.

one_of <- function(...) list(...)[[sample.int(...length(), 1)]]
any_of <- function(x, size = 1) x[sample.int(length(x), size)]
happens <- function(chance) runif(1) < chance

# `x` and `z` are real, `u` and `w` positive, `k` counts, `n` trials and `b` logical. `f` is a factor, `g`
# and `h` are groups, and `y` is what `response` makes of a linear predictor.
tidy_frame <- function(response) {
  rows <- any_of(if (happens(0.15)) 5:15 else 16:80)
  groups <- function(labels) labels[sample(rep_len(seq_along(labels), rows))]
  d <- data.frame(
    x = rnorm(rows),
    z = runif(rows, -2, 2),
    u = rgamma(rows, 3, 3),
    w = sample(1:3, rows, TRUE),
    k = rpois(rows, 3),
    n = sample(1:9, rows, TRUE),
    b = groups(c(TRUE, FALSE)),
    f = factor(groups(letters[1:any_of(2:4)])),
    g = factor(groups(paste0("g", 1:any_of(2:10)))),
    h = groups(1:any_of(2:5))
  )
  slope <- one_of(0, 0.5, 0.5, 1, 3)
  d$y <- response(slope * d$x + rnorm(10, sd = 0.5)[d$g], d$n)
  d
}

at_random <- function(x, value, size = 1) {
  if (length(x)) replace(x, any_of(seq_along(x), min(size, length(x))), value) else x
}

as_numbers <- function(x) if (is.numeric(x)) x else as.double(as.factor(x))

odd_levels <- c(
  "",
  " ",
  "NA",
  "a,b",
  "[1]",
  "{x}",
  "caf\u00e9",
  "1e5",
  "100000",
  "a_b",
  "%s",
  "a\nb"
)

# Each takes a column, and the frame that it is from.
column_flaws <- list(
  text = function(x, d) as.character(x),
  factor = function(x, d) factor(x),
  ordered = function(x, d) factor(x, ordered = TRUE),
  logical = function(x, d) as_numbers(x) > median(as_numbers(x)),
  integer = function(x, d) as.integer(round(as_numbers(x))),
  date = function(x, d) as.Date("2020-01-01") + round(30 * as_numbers(x)),
  time = function(x, d) as.POSIXct("2020-01-01", tz = "UTC") + 3600 * as_numbers(x),
  duration = function(x, d) as.difftime(as_numbers(x), units = "days"),
  unused_level = function(x, d) factor(x, c("unused", unique(as.character(x)))),
  missing_level = function(x, d) addNA(factor(at_random(x, NA, 2))),
  odd_levels = function(x, d) sample(odd_levels)[(as.integer(factor(x)) - 1) %% 12 + 1],
  all_distinct = function(x, d) if (is.numeric(x)) seq_along(x) else factor(seq_along(x)),
  constant = function(x, d) x[rep(1, length(x))],
  nearly_constant = function(x, d) x[c(2, rep(1, length(x) - 1))],
  zero = function(x, d) numeric(length(x)),
  duplicate = function(x, d) d[[any_of(c("x", "z", "f", "g", "y"))]],
  near_duplicate = function(x, d) d$x + 10^-any_of(4:12) * rnorm(length(x)),
  some_missing = function(x, d) at_random(x, NA, any_of(1:3)),
  most_missing = function(x, d) at_random(x, NA, length(x) - any_of(0:3)),
  not_a_number = function(x, d) at_random(as_numbers(x), NaN),
  infinite = function(x, d) at_random(as_numbers(x), one_of(Inf, -Inf)),
  negative = function(x, d) -as_numbers(x),
  some_zero = function(x, d) at_random(as_numbers(x), 0, any_of(1:4)),
  outlier = function(x, d) at_random(as_numbers(x), 10^one_of(2, 4, 9, 30)),
  huge = function(x, d) as_numbers(x) * 10^one_of(3, 6, 12, 100, 300),
  tiny = function(x, d) as_numbers(x) / 10^one_of(3, 6, 12, 100, 300),
  far = function(x, d) as_numbers(x) + 10^one_of(3, 9, 15),
  one_column = function(x, d) scale(as_numbers(x)),
  matrix = function(x, d) cbind(as_numbers(x), one_of(d$z, rev(as_numbers(x)))),
  array = function(x, d) array(as_numbers(x)),
  as_is = function(x, d) I(x),
  list = function(x, d) as.list(x),
  frame = function(x, d) data.frame(a = x, b = d$z),
  complex = function(x, d) as_numbers(x) + 1i
)

odd_names <- c(
  "my var",
  "2x",
  "a:b",
  "{x}",
  "x[1]",
  "if",
  "Intercept",
  "(Intercept)",
  "(weights)",
  "sigma",
  "T",
  "c",
  "data",
  "weights",
  "a|b",
  "fb",
  "%d",
  "log(u)",
  "a`b",
  ".x"
)

# Spoils some of the columns that `call` uses, and perhaps their rows and names. Returns the `call`, its
# `data` and the names of the `flaws`.
spoil_case <- function(call, tidy) {
  # Flaws that are nearly always refused are rarer, so that most cases reach an engine.
  fatal <- names(column_flaws) %in%
    c("list", "frame", "complex", "infinite", "matrix", "most_missing")
  used <- intersect(names(tidy), all.vars(call))
  if ("." %in% all.vars(call)) {
    used <- union(used, c("x", "z", "u", "b"))
  }
  d <- tidy[used]
  flaws <- character()
  for (name in any_of(used, min(length(used), one_of(0, 0, 0, 1, 1, 1, 2)))) {
    flaws[name] <- sample(names(column_flaws), 1, prob = ifelse(fatal, 1, 3))
    d[[name]] <- column_flaws[[flaws[name]]](d[[name]], tidy)
  }
  if (happens(0.04)) {
    flaws["rows"] <- one_of("none", "one", "two", "same")
    rows <- switch(flaws["rows"], none = 0, one = 1, two = 1:2, same = rep(1:2, 4))
    d <- d[rows, , drop = FALSE]
  }
  if (length(used) && happens(0.12)) {
    old <- any_of(used)
    flaws["name"] <- names(d)[names(d) == old] <- any_of(odd_names)
    call <- do.call(substitute, list(call, setNames(list(as.name(flaws[["name"]])), old)))
  }
  list(call = call, data = d, flaws = flaws)
}
