data {
  int N, K;
  vector[N] y;
}
parameters {
  array[K] simplex[K] leave;
  positive_ordered[K] mu;
}
model {
  matrix[K, K] transitions;
  matrix[K, N] emissions;
  for (k in 1:K) {
    transitions[k] = leave[k]';
    emissions[k] = -square(y' - mu[k]) / 2;
  }
  mu ~ normal([3, 10], 1);
  target += hmm_marginal(emissions, transitions, rep_vector(1.0 / K, K));
}
