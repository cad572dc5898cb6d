data {
  int n_partyid7;
  vector[n_partyid7] partyid7, real_ideo, race_adj, age_discrete, educ1, gender, income;
}
transformed data {
  matrix[n_partyid7, 8] X;
  X[, 1:5] = [real_ideo', race_adj', educ1', gender', income']';
  for (i in 1:n_partyid7) for (age in 2:4) X[i, 4 + age] = age_discrete[i] == age;
}
parameters {
  real level;
  vector[8] beta;
  real<lower=0> sigma;
}
model {
  partyid7 ~ normal_id_glm(X, level, beta, sigma);
}
