data {
  int n_Y, columns_X;
  vector[n_Y] Y;
  matrix[n_Y, columns_X] X;
}
transformed data {
  matrix[n_Y, columns_X] centred;
  for (k in 1:columns_X) centred[, k] = X[, k] - mean(X[, k]);
}
parameters {
  real level;
  vector[columns_X] b;
  real<lower=0> sigma;
}
model {
  level ~ student_t(3, 8, 10);
  b ~ std_normal();
  sigma ~ student_t(3, 0, 10);
  Y ~ normal_id_glm(centred, level, b, sigma);
}
