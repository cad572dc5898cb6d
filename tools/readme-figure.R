# Draws the README's plot from its example. Run `Rscript tools/readme-figure.R` in the repository's root.
library(elbo)
set.seed(1)
fit <- vi_glm(cbind(incidence, size - incidence) ~ period + (1 | herd), lme4::cbpp, binomial())
ggplot2::ggsave("man/figures/readme.png", plot(fit), width = 6.5, height = 3.4, dpi = 110)
