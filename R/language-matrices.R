# Matrix algebra on traced arrays, with R's rules for shapes.

shape_text <- function(x) {
  if (is.matrix(x)) paste(dim(x), collapse = " by ") else paste("length", length(x))
}

matrix_product <- function(x, y) {
  if (is.data.frame(x) || is.data.frame(y)) {
    mistake("It multiplies by a data frame. Use {.fn as.matrix} or {.fn model.matrix} first.")
  }
  if (!is_traced(x) && !is_traced(y)) {
    return(x %*% y)
  }
  left <- dim(x) %||% if (length(x) == NROW(y)) c(1, length(x)) else c(length(x), 1)
  right <- dim(y) %||% if (length(y) == left[2]) c(length(y), 1) else c(1, length(y))
  if (length(left) != 2 || length(right) != 2 || left[2] != right[1]) {
    mistake("The shapes in its matrix product do not match: {shape_text(x)} and {shape_text(y)}.")
  }
  size <- c(left[1], right[2])
  if (left[2] == 0) {
    return(matrix(0, size[1], size[2]))
  }
  reshaped(core_matrix_operation("product", finite_factors(x, y), c(left, right[2])), size)
}

square_size <- function(x) {
  if (NROW(x) != NCOL(x)) {
    mistake("It needs a square matrix, and has one of {shape_text(x)}.")
  }
  NROW(x)
}

# The lower factor, from the upper triangle, which is the one that R reads.
lower_factor <- function(x) {
  size <- square_size(x)
  if (!is_traced(x)) {
    return(t(chol(x)))
  }
  reshaped(core_matrix_operation("cholesky", list(t(x)), rep(size, 3)), c(size, size))
}

solved <- function(a, b = diag(NROW(a)), how = "solve") {
  size <- square_size(a)
  if (NROW(b) != size) {
    mistake(
      "The shapes in its system of equations do not match: {shape_text(a)} and {shape_text(b)}."
    )
  }
  if (!is_traced(a)) {
    return(reshaped(matrix_product(solve(a), b), dim(b)))
  }
  reshaped(core_matrix_operation(how, list(a, b), c(size, size, NCOL(b))), dim(b))
}

diagonal <- function(x, nrow = length(x), ncol = nrow) {
  if (is.matrix(x) && (NCOL(x) > 1 || length(x) == 1) && missing(nrow)) {
    return(rearranged(diag, list(x), names = FALSE))
  }
  if (length(x) == 1 && missing(nrow)) {
    mistake("{.fn diag} of one number needs a size, as in {.code diag(x, n)}.")
  }
  place <- function(x, zero, nrow, ncol) `diag<-`(matrix(zero, nrow, ncol), value = c(x))
  rearranged(place, list(x, 0), nrow, ncol)
}

outer_product <- function(X, Y, FUN) {
  operator <- if (is.character(FUN)) {
    language[[FUN]]
  } else {
    language[[Find(function(name) identical(FUN, get(name)), c("+", "-", "*", "/", "^")) %||% ""]]
  }
  if (is.null(operator)) {
    mistake(
      '{.fn outer} takes only an arithmetic operator such as {.code "+"} where there are parameters.'
    )
  }
  check_array_size(as.double(length(X)) * length(Y))
  values <- operator(X[rep(seq_along(X), length(Y))], Y[rep(seq_along(Y), each = length(X))])
  reshaped(values, c(length(X), length(Y)))
}

row_sums <- function(x) {
  if (!is.matrix(x)) {
    mistake("It sums the rows or columns of something that is not a matrix.")
  }
  core_reduce_rows(x, nrow(x))
}

# As cbind() or rbind(), but with no recycling.
bound <- function(bind, extent, values) {
  sizes <- vapply(values, function(x) if (is.matrix(x)) extent(x) else length(x), 0)
  sizes <- unique(sizes[lengths(values) != 1])
  if (length(sizes) > 1) {
    mistake("It binds lengths {sizes[1]} and {sizes[2]}, which do not match.")
  }
  rearranged(bind, values)
}

most_elements <- 2e7

check_array_size <- function(size) {
  if (size > most_elements) {
    refuse(
      "It makes an array of {big(size)} elements, and the limit is {big(most_elements)}.",
      c("too_large", "mistake")
    )
  }
}
