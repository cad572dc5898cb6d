data {
  int n_weight;
  vector[n_weight] weight, diam1, diam2, canopy_height, total_height, density, group;
}
transformed data {
  vector[n_weight] y = log(weight);
  matrix[n_weight, 6] X = append_col(log([diam1', diam2', canopy_height', total_height', density']'), group);
}
parameters {
  real level;
  vector[6] beta;
  real<lower=0> sigma;
}
model {
  y ~ normal_id_glm(X, level, beta, sigma);
}
