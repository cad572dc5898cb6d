# Exact posteriors by quadrature, which owe nothing to the package. Each gives a matrix with a column
# for each parameter, whose rows are its mean and its sd.

midpoints <- function(from, to, n) from + (to - from) * (seq_len(n) - 0.5) / n

# `first` and `second` hold each parameter's first two moments, given each point of a grid.
grid_moments <- function(log_density, first, second = first^2) {
  weights <- exp(log_density - max(log_density))
  weights <- weights / sum(weights)
  mean <- drop(weights %*% first)
  rbind(mean, sd = sqrt(drop(weights %*% second) - mean^2))
}

# Integrates over a box, which first shrinks to where the mass is. `at` takes a list of coordinates, and
# returns the arguments of grid_moments().
box_moments <- function(at, box, n) {
  for (points in c(16, 16, n)) {
    grid <- expand.grid(lapply(box, function(ends) midpoints(ends[1], ends[2], points)))
    values <- at(grid)
    held <- grid[values$log_density > max(values$log_density) - 14, ]
    box <- Map(
      function(ends, x) pmin(pmax(range(x) + c(-1, 1) * diff(ends) / points, ends[1]), ends[2]),
      box,
      held
    )
  }
  do.call(grid_moments, values)
}

# The coefficients and effects are Gaussian given the two scales. Groups have equal sizes, so the rows'
# covariance has one eigenvalue within groups and one between them.
exact_gaussian <- function(priors, ...) {
  # The priors are normal with mean 0, so two values of the density give the precision.
  precision <- function(prior) 2 * (prior$log_density(0) - prior$log_density(1))
  function(data) {
    each <- max(data$h)
    columns <- cbind(1, data$x, data$y)
    means <- rowsum(columns, data$g) / each
    within <- crossprod(columns - means[data$g, ])
    between <- each * crossprod(means)
    at <- function(grid) {
      sigma <- exp(grid$sigma)
      tau <- exp(grid$tau)
      total <- sigma^2 + each * tau^2
      s <- function(i, j) within[i, j] / sigma^2 + between[i, j] / total
      p11 <- s(1, 1) + precision(priors$b_Intercept)
      p22 <- s(2, 2) + precision(priors$b)
      det <- p11 * p22 - s(1, 2)^2
      a <- (p22 * s(1, 3) - s(1, 2) * s(2, 3)) / det
      b <- (p11 * s(2, 3) - s(1, 2) * s(1, 3)) / det
      shrink <- each * tau^2 / total
      watched <- means[seq_len(watched_levels), ]
      u <- shrink * (cbind(-a, -b, 1) %*% t(watched))
      colnames(u) <- sprintf("r_g[%d,Intercept]", seq_len(watched_levels))
      spread <- cbind(p22, -2 * s(1, 2), p11) %*% t(outer(watched[, 2], 0:2, `^`)) / det
      first <- cbind(b_Intercept = a, b_x = b, sd_g__Intercept = tau, sigma, u)
      list(
        log_density = priors$sd$log_density(tau) +
          priors$sigma$log_density(sigma) +
          grid$tau +
          grid$sigma -
          (nrow(data) - nrow(means)) * grid$sigma -
          (nrow(means) * log(total) + log(det) + s(3, 3) - a * s(1, 3) - b * s(2, 3)) / 2,
        first = first,
        second = first^2 +
          cbind(p22 / det, p11 / det, 0, 0, shrink^2 * spread + shrink * sigma^2 / each)
      )
    }
    box_moments(
      at,
      list(tau = log(sd(data$y)) + c(-14, 7), sigma = log(sd(data$y)) + c(-10, 4)),
      80
    )
  }
}

# A grid over the intercept, the scale and the slope, with each group's intercept summed out on a finer
# one. Every group has the same x, so the sums for one pattern of responses serve all data sets.
exact_binomial <- function(priors, link, trials, x) {
  slopes <- seq(-2.25, 2.25, 0.15)
  grid <- expand.grid(
    b_Intercept = seq(-4.5, 4.5, 0.15),
    sd_g__Intercept = midpoints(0, 10, 80),
    b_x = slopes
  )
  # Far from zero the likelihood is flat, so the nodes can be further apart there.
  steps <- seq(-3.2, 3.2, length.out = 257)
  nodes <- 4 * sinh(steps)
  kernel <- NULL
  known <- list()
  group_sums <- function(y) {
    key <- toString(y)
    if (is.null(kernel)) {
      plane <- grid[grid$b_x == slopes[1], ]
      density <- dnorm(outer(plane$b_Intercept, nodes, `-`) / plane$sd_g__Intercept) %*%
        diag(cosh(steps))
      kernel <<- density / rowSums(density)
    }
    if (is.null(known[[key]])) {
      rows <- Map(
        function(y, x) dbinom(y, trials, inverse_links[[link]](outer(nodes, x * slopes, `+`))),
        y,
        x
      )
      power <- function(k) c(kernel %*% (nodes^k * Reduce(`*`, rows)))
      mass <- power(0) + .Machine$double.xmin
      mean <- power(1) / mass
      known[[key]] <<- list(
        log_mass = log(mass),
        first = mean - grid$b_Intercept,
        second = power(2) / mass - mean^2 + (mean - grid$b_Intercept)^2
      )
    }
    known[[key]]
  }
  log_prior <- priors$b_Intercept$log_density(grid$b_Intercept) +
    priors$sd$log_density(grid$sd_g__Intercept) +
    priors$b$log_density(grid$b_x)
  points <- as.matrix(grid)
  function(data) {
    groups <- split(data$y, data$g)
    log_density <- log_prior
    for (alike in split(groups, vapply(groups, toString, ""))) {
      log_density <- log_density + length(alike) * group_sums(alike[[1]])$log_mass
    }
    held <- which(log_density > max(log_density) - 14)
    watched <- lapply(groups[seq_len(watched_levels)], group_sums)
    names(watched) <- sprintf("r_g[%d,Intercept]", seq_len(watched_levels))
    effects <- function(moment) sapply(watched, function(sums) sums[[moment]][held])
    grid_moments(
      log_density[held],
      cbind(points[held, ], effects("first")),
      cbind(points[held, ]^2, effects("second"))
    )
  }
}

# Given tau, the mean and the effects of the centred hierarchy are Gaussian.
exact_hierarchy <- function(data) {
  tau <- exp(midpoints(-10, 8, 400))
  weight <- 1 / outer(tau^2, data$s^2, `+`)
  precision <- 1 / 25 + rowSums(weight)
  mu <- drop(weight %*% data$y) / precision
  shrink <- tau^2 * weight
  u <- mu + shrink * outer(-mu, data$y, `+`)
  colnames(u) <- sprintf("u[%d]", seq_along(data$y))
  first <- cbind(mu, tau, u)
  grid_moments(
    dt(tau / 5, 3, log = TRUE) +
      log(tau) +
      (rowSums(log(weight)) - log(precision) - drop(weight %*% data$y^2) + precision * mu^2) / 2,
    first,
    first^2 + cbind(1 / precision, 0, (1 - shrink)^2 / precision + shrink %*% diag(data$s^2))
  )
}

# The means are a centre and a gap, so that their order is a side of the box.
exact_mixture <- function(data) {
  at <- function(grid) {
    means <- cbind(`mu[1]` = grid$centre - grid$gap / 2, `mu[2]` = grid$centre + grid$gap / 2)
    p <- cbind(means, w = grid$w)
    log_prior <- dbeta(grid$w, 2, 2, log = TRUE) - rowSums(means^2) / 8
    list(log_density = log_prior + mixture_likelihood(p, data), first = p)
  }
  box_moments(at, list(centre = c(-10, 10), gap = c(0, 16), w = c(0, 1)), 30)
}
