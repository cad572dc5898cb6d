data {
  int n_y;
  vector[n_y] x, y;
  real pmualpha, psalpha, pmubeta, psbeta;
}
parameters {
  real alpha, beta;
  real<lower=0> sigma;
}
model {
  [alpha, beta] ~ normal([pmualpha, pmubeta], [psalpha, psbeta]);
  y ~ normal(alpha + beta * x, sigma);
}
