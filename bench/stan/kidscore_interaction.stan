data {
  int n_kid_score;
  vector[n_kid_score] kid_score, mom_hs, mom_iq;
}
transformed data {
  matrix[n_kid_score, 3] X = append_col(append_col(mom_hs, mom_iq), mom_hs .* mom_iq);
}
parameters {
  real level;
  vector[3] beta;
  real<lower=0> sigma;
}
model {
  sigma ~ cauchy(0, 2.5);
  kid_score ~ normal_id_glm(X, level, beta, sigma);
}
