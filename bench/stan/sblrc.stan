data {
  int D, n_y;
  matrix[n_y, D] X;
  vector[n_y] y;
}
parameters {
  vector[D] beta;
  real<lower=0> sigma;
}
model {
  append_row(beta, sigma) ~ normal(0, 10);
  y ~ normal_id_glm(X, 0, beta, sigma);
}
