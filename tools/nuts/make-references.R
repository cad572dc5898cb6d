# Writes the missing files of tests/testthat/reference/ with CmdStan. It takes only the names of families
# from the package, so that the tests check the priors too. Its argument is the compiled programs' folder.
#
#   make -C "$CMDSTAN" "$PWD/tools/nuts/regression" "$PWD/tools/nuts/priors"
#   Rscript tools/nuts/make-references.R tools/nuts
library(elbo)
source("tests/testthat/helper-cases.R")

run_chain <- function(seed, program, model, quantities) {
  files <- tempfile(fileext = c(".json", ".csv"))
  jsonlite::write_json(model$data, files[1], auto_unbox = TRUE, digits = NA)
  system2(
    program,
    stdout = FALSE,
    stderr = FALSE,
    c(
      "sample num_samples=5000 adapt delta=0.97 init=0.3",
      paste0("random seed=", seed),
      paste0("data file=", files[1]),
      paste0("output file=", files[2])
    )
  )
  draws <- as.matrix(data.table::fread(cmd = paste("grep -v '^#'", files[2])))
  structure(t(apply(draws, 1, quantities, model)), divergent = sum(draws[, "divergent__"]))
}

cases <- c(reference_cases, prior_cases)
for (name in names(cases)) {
  file <- file.path("tests/testthat/reference", paste0(name, ".csv"))
  if (file.exists(file)) {
    next
  }
  program <- if (name %in% names(prior_cases)) "priors" else "regression"
  code <- new.env()
  source(sprintf("tools/nuts/%s.R", program), code)
  model <- code$describe_case(cases[[name]]())
  chains <- lapply(
    1:4,
    run_chain,
    file.path(normalizePath(commandArgs(TRUE)[1]), program),
    model,
    code$quantities
  )
  variables <- colnames(chains[[1]])
  effects <- which(startsWith(variables, "r_"))
  spare <- effects[-round(seq(1, max(1, length(effects)), length.out = 24))]
  table <- t(vapply(
    setdiff(variables, variables[spare]),
    function(variable) {
      draws <- sapply(chains, function(chain) chain[, variable])
      c(
        mean(draws),
        sd(draws),
        quantile(draws, c(0.05, 0.95)),
        round(posterior::ess_bulk(draws)),
        posterior::rhat(draws)
      )
    },
    c(mean = 0, sd = 0, q05 = 0, q95 = 0, ess = 0, rhat = 0)
  ))
  write.csv(
    data.frame(variable = rownames(table), signif(table[, 1:5], 5)),
    file,
    row.names = FALSE
  )
  divergent <- sum(vapply(chains, attr, 0, "divergent"))
  cat(sprintf(
    "%s: ESS %.0f, R-hat %.3f, %d divergent\n",
    name,
    min(table[, "ess"]),
    max(table[, "rhat"]),
    divergent
  ))
}
