#' @keywords internal
#' @useDynLib elbo, .registration = TRUE
#' @importFrom Rcpp sourceCpp
#' @importFrom rlang %||% .data
#' @importFrom utils head
#' @import stats
#' @aliases elbo-package NULL
"_PACKAGE"
