# All that the priors need to know about some columns, in a form that can be added over sets of rows:
# the `triangle` R of the QR decomposition of sqrt(weights) × cbind(1, columns - centre), and the `size`.
column_sums <- function(blocks, weights, engine) {
  # Any centre near the data keeps precision. The exact means come out of the factorisation.
  few <- spread_rows(length(weights), 64)
  centre <- colMeans(bind_blocks(block_rows(blocks, few), length(few)))
  triangle <- core_column_factor(blocks, centre, weights, engine)
  list(triangle = triangle, centre = centre, size = length(weights))
}

spread_rows <- function(size, most) unique(round(seq(1, size, length.out = most)))

add_column_sums <- function(a, b) {
  b$triangle[1, ] <- b$triangle[1, ] + b$triangle[1, 1] * c(0, b$centre - a$centre)
  both <- rbind(a$triangle, b$triangle)
  a$triangle <- if (all(is.finite(both))) qr.R(qr(both, tol = 0)) else a$triangle + b$triangle
  a$size <- a$size + b$size
  a
}

some_columns <- function(sums, which) {
  sums$triangle <- sums$triangle[, c(1, 1 + which), drop = FALSE]
  sums$centre <- sums$centre[which]
  sums
}

total_weight <- function(sums) sums$triangle[1, 1]^2

# Frequency weights count a row that many times. Tiny ones must not make the divisor negative.
variance_divisor <- function(weight, size) max(weight - 1, weight * (1 - 1 / size))

# Each column's `mean`, `sd` and mean `square`.
column_moments <- function(sums) {
  mean <- sums$centre + sums$triangle[1, -1] / sums$triangle[1, 1]
  squares <- colSums(sums$triangle[-1, -1, drop = FALSE]^2)
  list(
    mean = mean,
    sd = sqrt(squares / variance_divisor(total_weight(sums), sums$size)),
    square = mean^2 + squares / total_weight(sums)
  )
}

weighted_moments <- function(x, weights) {
  mean <- sum(weights * x) / sum(weights)
  divisor <- variance_divisor(sum(weights), length(weights))
  list(mean = mean, sd = sqrt(sum(weights * (x - mean)^2) / divisor))
}
