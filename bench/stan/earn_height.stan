data {
  int n_earn;
  vector[n_earn] earn, height;
}
transformed data {
  matrix[n_earn, 1] X = to_matrix(height);
}
parameters {
  real level;
  vector[1] slope;
  real<lower=0> sigma;
}
model {
  earn ~ normal_id_glm(X, level, slope, sigma);
}
