// A regression under elbo's default priors. Group effects are non-centred, and all terms' effects
// reach the rows through one sparse matrix.
functions {
  vector probability(vector eta, int link) {
    if (link == 1) return inv_logit(eta);
    if (link == 2) return Phi(eta);
    return inv_cloglog(eta);
  }
}
data {
  int family;  // 1 Gaussian, 2 binomial, 3 Poisson, 4 negative binomial, 5 Gamma, 6 cumulative
  int link;  // 1 logit, 2 probit, 3 cloglog
  int rows;
  vector[rows] y;
  vector[rows] weight;
  vector[rows] exposure;
  real s;
  int intercepts;
  vector[intercepts] intercept_mean;
  int columns;
  matrix[rows, columns] x;  // centred, with unit covariance
  int terms;
  array[terms] int levels;
  array[terms] int width;
  int entries;
  vector[entries] z_value;  // standardised
  array[entries] int z_column;
  array[rows + 1] int z_start;
}
transformed data {
  int widest = terms > 0 ? max(width) : 1;
  int effects = 0;
  for (t in 1:terms) effects += levels[t] * width[t];
}
parameters {
  ordered[intercepts] intercept;
  vector[columns] slope;
  vector<lower=0>[sum(width)] scale;
  // A term uses the leading block of its matrix.
  array[terms] cholesky_factor_corr[widest] root;
  vector[effects] unit;
  real<lower=0> dispersion;
}
transformed parameters {
  vector[effects] effect;
  {
    int first = 0;
    int column = 0;
    for (t in 1:terms) {
      int size = levels[t] * width[t];
      matrix[width[t], width[t]] lower_root = diag_pre_multiply(segment(scale, column + 1, width[t]), root[t, 1:width[t], 1:width[t]]);
      effect[(first + 1):(first + size)] = s * to_vector(to_matrix(segment(unit, first + 1, size), levels[t], width[t]) * lower_root');
      first += size;
      column += width[t];
    }
  }
}
model {
  vector[rows] eta = exposure + (family == 6 ? 0 : s * intercept[1]);
  if (columns > 0) eta += x * (s * slope);
  if (terms > 0) eta += csr_matrix_times_vector(rows, effects, z_value, z_column, z_start, effect);

  intercept ~ normal(intercept_mean / s, 2.5);
  slope ~ normal(0, 2.5);
  scale ~ student_t(3, 0, 2.5);
  // The leading k × k block of a d × d LKJ(1) matrix is LKJ(1 + (d - k) / 2), so that is undone.
  for (t in 1:terms) {
    root[t] ~ lkj_corr_cholesky(1);
    target += (width[t] - widest) * sum(log(diagonal(root[t, 1:width[t], 1:width[t]])));
  }
  unit ~ std_normal();
  dispersion ~ exponential(1);

  real shape = inv_square(dispersion);
  if (family == 1) {
    y ~ normal(eta, s * dispersion * inv_sqrt(weight));
  } else if (family == 2 && link == 1) {
    target += dot_product(weight, y .* eta - log1p_exp(eta));
  } else if (family == 2 && link == 2) {
    target += dot_product(weight, y .* log(erfc(-eta / sqrt2())) + (1 - y) .* log(erfc(eta / sqrt2())));
  } else if (family == 2) {
    vector[rows] p = probability(eta, link);
    target += dot_product(weight, lmultiply(y, p) + lmultiply(1 - y, 1 - p));
  } else if (family == 3) {
    target += dot_product(weight, y .* eta - exp(eta));
  } else if (family == 4) {
    target += dot_product(weight, lgamma(y + shape) - lgamma(shape) + shape * log(shape) + y .* eta - (y + shape) .* log(shape + exp(eta)));
  } else if (family == 5) {
    y ~ gamma(shape * weight, shape * weight .* exp(-eta));
  } else {
    for (i in 1:rows) {
      vector[intercepts + 2] below = append_row(0, append_row(probability(intercept - eta[i], link), 1));
      for (k in 1:(intercepts + 1)) if (y[i] == k) target += weight[i] * log(below[k + 1] - below[k]);
    }
  }
}
