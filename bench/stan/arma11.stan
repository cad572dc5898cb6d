data {
  int N;
  vector[N] y;
}
parameters {
  real mu, phi, theta;
  real<lower=0> sigma;
}
model {
  vector[N] shock;
  shock[1] = y[1] - mu * (1 + phi);
  for (t in 2:N) shock[t] = y[t] - mu - phi * y[t - 1] - theta * shock[t - 1];
  mu ~ normal(0, 10);
  [phi, theta] ~ normal(0, 2);
  sigma ~ cauchy(0, 2.5);
  shock ~ normal(0, sigma);
}
