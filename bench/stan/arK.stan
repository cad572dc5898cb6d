data {
  int K, N;
  vector[N] y;
}
transformed data {
  matrix[N - K, K] lagged;
  for (k in 1:K) lagged[, k] = y[(K + 1 - k):(N - k)];
}
parameters {
  real alpha;
  vector[K] beta;
  real<lower=0> sigma;
}
model {
  alpha ~ normal(0, 10);
  beta ~ normal(0, 10);
  sigma ~ cauchy(0, 2.5);
  y[(K + 1):N] ~ normal_id_glm(lagged, alpha, beta, sigma);
}
