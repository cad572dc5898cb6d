// A regression with the remaining families, users' priors and smooths. It has at most one grouping
// factor, with an intercept and perhaps a correlated slope.
data {
  // 1 Gaussian, 2 Bernoulli, 3 Student, 4 lognormal, 5 beta, 6 and 7 zero-inflated, 8 categorical
  int family;
  int rows, columns, predictors;
  vector[rows] y;
  real s;
  matrix[rows, columns] x;  // centred
  vector[predictors] intercept_mean;
  // 0 default, 1 normal, 2 Student(3), 3 half normal, 4 regularised horseshoe
  array[columns] int kind;
  vector[columns] location, spread;
  int defaults;
  array[defaults] int default_column;
  matrix[defaults, defaults] default_root;
  int levels, width;
  array[rows] int level;
  matrix[rows, width] z;
  real scale_rate, sigma_rate;  // of exponential priors, or zero for the default
  real lkj_shape;
  int blocks, smoothed;
  matrix[rows, smoothed] basis;
  array[smoothed] int block_of;
}
transformed data {
  array[rows] int count = to_int(to_array_1d(y));
  vector[columns] floors;
  for (j in 1:columns) floors[j] = kind[j] == 3 ? 0 : negative_infinity();
}
parameters {
  vector[predictors] intercept;
  array[predictors] vector<lower=rep_array(floors, predictors)>[columns] raw;
  vector<lower=0>[columns] local;
  real<lower=0> global, slab, dispersion, nu_less_one;
  real<lower=0, upper=1> zi;
  array[predictors] vector<lower=0>[width] scale;
  cholesky_factor_corr[max(width, 1)] root;
  array[predictors] matrix[levels, width] unit;
  vector<lower=0>[blocks] smoothness;
  vector[smoothed] wiggle;
}
transformed parameters {
  array[predictors] vector[columns] slope;
  array[predictors] matrix[levels, width] effect;
  for (c in 1:predictors) {
    slope[c] = location + spread .* raw[c];
    for (j in 1:columns) {
      if (kind[j] == 4) slope[c, j] = raw[c, j] * inv_sqrt(inv_square(spread[j] * global * local[j]) + 1 / slab);
    }
    if (defaults > 0) slope[c, default_column] = default_root * raw[c, default_column];
    if (width > 0) effect[c] = unit[c] * diag_pre_multiply(s * scale[c], root)';
  }
}
model {
  matrix[rows, predictors] etas;
  for (c in 1:predictors) {
    etas[, c] = intercept_mean[c] + s * intercept[c] + x * slope[c];
    if (width > 0) etas[, c] += rows_dot_product(z, effect[c, level]);
    if (blocks > 0) etas[, c] += basis * (s * smoothness[block_of] .* wiggle);
    for (j in 1:columns) target += kind[j] == 2 ? student_t_lpdf(raw[c, j] | 3, 0, 1) : std_normal_lpdf(raw[c, j]);
    target += scale_rate > 0 ? exponential_lpdf(s * scale[c] | scale_rate) : student_t_lpdf(scale[c] | 3, 0, 2.5);
    to_vector(unit[c]) ~ std_normal();
  }
  intercept ~ normal(0, 2.5);
  append_row(local, global) ~ cauchy(0, 1);
  slab ~ inv_gamma(2, 8);
  dispersion ~ exponential(sigma_rate > 0 ? s * sigma_rate : 1);
  nu_less_one ~ gamma(2, 0.1);
  root ~ lkj_corr_cholesky(lkj_shape);
  smoothness ~ student_t(3, 0, 2.5);
  wiggle ~ std_normal();

  vector[rows] eta = etas[, 1];
  real shape = inv_square(dispersion);
  if (family == 1) {
    y ~ normal(eta, s * dispersion);
  } else if (family == 2) {
    count ~ bernoulli_logit(eta);
  } else if (family == 3) {
    y ~ student_t(1 + nu_less_one, eta, s * dispersion);
  } else if (family == 4) {
    y ~ lognormal(eta, s * dispersion);
  } else if (family == 5) {
    y ~ beta_proportion(inv_logit(eta), shape);
  } else if (family == 8) {
    for (i in 1:rows) count[i] ~ categorical_logit(append_row(0, etas[i]'));
  } else {
    for (i in 1:rows) {
      real plain = family == 6 ? poisson_log_lpmf(count[i] | eta[i]) : neg_binomial_2_log_lpmf(count[i] | eta[i], shape);
      target += count[i] == 0 ? log_mix(zi, 0, plain) : log1m(zi) + plain;
    }
  }
}
