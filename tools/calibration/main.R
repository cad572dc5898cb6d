# Runs the calibration study on the installed package. See docs/calibration.md.
library(elbo)
for (file in c("simulate.R", "exact.R", "designs.R", "runner.R", "report.R")) {
  source(file.path("tools", "calibration", file))
}

arguments <- commandArgs(trailingOnly = TRUE)
is_sets <- grepl("^--sets=([1-9][0-9]{1,3})$", arguments)
sets <- as.integer(sub("--sets=", "", tail(c("500", arguments[is_sets]), 1)))
chosen <- setdiff(arguments[!is_sets], "--resume")
if (!all(chosen %in% names(designs))) {
  stop(
    "Unknown argument: ",
    toString(setdiff(chosen, names(designs))),
    "\nUsage: tools/calibration/run [designs...] [--sets=500] [--resume], with 10 to 9999 sets.",
    "\nDesigns: ",
    toString(names(designs)),
    call. = FALSE
  )
}

folder <- file.path("tools", "calibration", "results")
dir.create(folder, showWarnings = FALSE)
results <- sapply(
  if (length(chosen)) chosen else names(designs),
  run_design,
  sets = sets,
  folder = folder,
  resume = "--resume" %in% arguments,
  simplify = FALSE
)
quit(status = !report(results))
