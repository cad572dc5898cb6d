#' @keywords internal
#' @useDynLib elbo, .registration = TRUE
#' @importFrom Rcpp sourceCpp
#' @importFrom rlang %||% .data
#' @import stats
#' @aliases elbo-package NULL
"_PACKAGE"
