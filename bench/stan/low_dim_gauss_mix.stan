data {
  int n_y;
  vector[n_y] y;
}
parameters {
  ordered[2] mu;
  vector<lower=0>[2] sigma;
  real<lower=0, upper=1> theta;
}
model {
  append_row(mu, sigma) ~ normal(0, 2);
  theta ~ beta(5, 5);
  for (value in y) {
    target += log_mix(theta, normal_lpdf(value | mu[1], sigma[1]), normal_lpdf(value | mu[2], sigma[2]));
  }
}
