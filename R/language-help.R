# The rows of a help table can't be wrapped.
# nolint start: line_length_linter.

#' The model language
#'
#' A model for [vi_blackbox()] is a list of statements. They may come in any order, except that those
#' that write one name run as written.
#'
#' @section Statements:
#' | Statement | Meaning |
#' | --- | --- |
#' | `y ~ normal(mu, s)` | Observed, if the left side holds only data. It may be `log(y)` or `y[2:N]`. |
#' | `mu ~ normal(0, 5)` | Declares a parameter, if the name is neither in `data` nor defined. |
#' | `b[K]`, `z[N, K]`, `a[county]` | On the left of `~`, a parameter's shape. A factor gives an element for each level. |
#' | `mu <- a + b * x` | Defines a quantity. `mu ~ ...` then adds that density, with no Jacobian. |
#' | `for (t in 2:N) s[t] <- ...` | Fills in a `numeric(N)` or a matrix. Loops nest, and may hold `if` on data. |
#' | `target(x)` | Adds `sum(x)` to the log density. |
#'
#' @section Distributions:
#' They have Stan's names and parameters.
#'
#' | Kind | Distributions |
#' | --- | --- |
#' | Real | `normal(mu, sigma)`, `student_t(nu, mu, sigma)`, `cauchy(mu, sigma)`, `logistic(mu, sigma)`, `double_exponential(mu, sigma)`, `flat()` |
#' | Positive | `lognormal(mu, sigma)`, `exponential(beta)`, `gamma(alpha, beta)`, `inv_gamma(alpha, beta)`, `weibull(alpha, sigma)` |
#' | Bounded | `beta(alpha, beta)`, `uniform(alpha, beta)` |
#' | Discrete | `bernoulli(theta)`, `binomial(N, theta)`, `poisson(lambda)`, `neg_binomial_2(mu, phi)`, `categorical(theta)`, `ordered_logistic(eta, c)` |
#' | Several variables | `dirichlet(alpha)`, `multi_normal(mu, Sigma)`, `lkj_corr(eta)` |
#' | Mixtures | `mixture(weights, normal(m1, s1), normal(m2, s2))`, summed out for each element |
#'
#' `lower =` and `upper =` truncate a distribution and renormalise it. They may depend on parameters.
#' `ordered = TRUE` sorts a vector of parameters. `flat()` is improper, so the evidence of a model that
#' has it means nothing.
#'
#' In a matrix, each row is one value of `dirichlet` or `multi_normal`, or one set of probabilities for
#' `categorical` or `mixture`. Those are divided by their sum, so `categorical(exp(eta))` is a softmax.
#' A correlation matrix is declared as `R[K, K] ~ lkj_corr(2)`.
#'
#' A parameter may be discrete, if it has at most 1,000 values. It may then be an index, as in `mu[z]`, or
#' be compared, as in `ifelse(t < change, a, b)`. Summing it out with `mixture()` is much faster.
#'
#' @section Expressions:
#' R itself evaluates any part that holds only data, so every function works there. These also work on
#' parameters, and mean what they mean in R.
#'
#' | Kind | Functions |
#' | --- | --- |
#' | Elementwise | `+ - * / ^`, `exp`, `expm1`, `log`, `log1p`, `log2`, `log10`, `sqrt`, `abs`, `tanh`, `lgamma`, `pmin`, `pmax`, `plogis`, `qlogis`, `pnorm`, `ifelse` |
#' | Sums | `sum`, `mean`, `cumsum`, `diff`, `rowSums`, `colSums`, `log_sum_exp` |
#' | Shapes | `[`, `c`, `rep`, `rev`, `matrix`, `cbind`, `rbind`, `t`, `diag`, `drop`, `as.vector`, `length`, `nrow`, `ncol` |
#' | Algebra | `%*%`, `outer`, `chol`, `solve` |
#' | Densities | `dnorm`, `dt`, `dcauchy`, `dlogis`, `dlnorm`, `dexp`, `dgamma`, `dweibull`, `dbeta`, `dunif`, `dbinom`, `dpois`, `dnbinom` |
#' | Censoring | `pnorm`, `plogis`, `pexp`, `pweibull`, `plnorm`, `pgamma`, with `lower.tail` and `log.p` |
#'
#' Lengths must match unless one is 1, and a one-column matrix serves as a vector. A factor picks the
#' elements of `a[county]` by their labels. `bernoulli(plogis(x))` and `poisson(exp(x))` are as stable as
#' their log-scale forms.
#'
#' @section Limits:
#' A model may have 200,000 parameters, 1,000 statements, calls nested 100 deep, 200,000 turns of its
#' loops, 3 million operations and 100 million values. A loop costs more than the same work on vectors.
#'
#' @examples
#' # Correlated intercepts and slopes.
#' vi_blackbox(
#'   {
#'     mu[2] ~ normal(0, 50)
#'     s[2] ~ exponential(0.1)
#'     R[2, 2] ~ lkj_corr(1)
#'     b[Subject, 2] ~ multi_normal(mu, outer(s, s) * R)
#'     sigma ~ exponential(0.5)
#'     distance ~ normal(b[Subject, 1] + b[Subject, 2] * (age - 11), sigma)
#'   },
#'   data = nlme::Orthodont
#' )
#' @name elbo_language
NULL
# nolint end
