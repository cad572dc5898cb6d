functions {
  vector curve(matrix basis, vector omega, real sd, real len, vector z) {
    return basis * (sd * sqrt(sqrt(2 * pi()) * len) * exp(-square(len * omega) / 4) .* z);
  }
}
data {
  int n_Y, n_omega, n_omega_sigma;
  vector[n_Y] Y;
  matrix[n_Y, n_omega] basis;
  vector[n_omega] omega;
  matrix[n_Y, n_omega_sigma] basis_sigma;
  vector[n_omega_sigma] omega_sigma;
}
parameters {
  real level, level_sigma;
  vector<lower=0>[2] sds, lens;
  vector[n_omega] z;
  vector[n_omega_sigma] z_sigma;
}
model {
  level ~ student_t(3, -13, 36);
  level_sigma ~ student_t(3, 0, 10);
  sds ~ student_t(3, 0, 36);
  lens ~ inv_gamma(1.124909, 0.0177);
  z ~ std_normal();
  z_sigma ~ std_normal();
  Y ~ normal(level + curve(basis, omega, sds[1], lens[1], z),
             exp(level_sigma + curve(basis_sigma, omega_sigma, sds[2], lens[2], z_sigma)));
}
