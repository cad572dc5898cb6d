# Installs the R packages that some fields of DESCRIPTION name, and any others given:
#
#   Rscript tools/packages.R Imports LinkingTo roxygen2
#
# With root on Debian or Ubuntu it takes the system's binaries, which saves an hour of compiling.
description <- read.dcf("DESCRIPTION")[1, ]
wanted <- commandArgs(trailingOnly = TRUE)
fields <- intersect(wanted, names(description))
entries <- trimws(c(unlist(strsplit(description[fields], ",")), setdiff(wanted, fields)))
names <- sub("[ (].*", "", entries)
versions <- ifelse(grepl(">=", entries), gsub(".*>=|[ )]", "", entries), "0")

missing_packages <- function() {
  present <- Map(
    function(name, version) nzchar(system.file(package = name)) && packageVersion(name) >= version,
    names,
    versions
  )
  unique(names[!unlist(present)])
}

if (
  length(missing_packages()) &&
    nzchar(Sys.which("apt-get")) &&
    Sys.info()[["effective_user"]] == "root"
) {
  system2("apt-get", c("update", "-qq"))
  binaries <- intersect(
    paste0("r-cran-", tolower(missing_packages())),
    system2("apt-cache", "pkgnames r-cran-", stdout = TRUE)
  )
  system2(
    "apt-get",
    c("install -y -qq --no-install-recommends", binaries),
    env = "DEBIAN_FRONTEND=noninteractive"
  )
}
if (length(missing_packages())) {
  repos <- sub("@CRAN@", "https://cloud.r-project.org", getOption("repos"), fixed = TRUE)
  install.packages(missing_packages(), repos = repos, Ncpus = parallel::detectCores())
}
if (length(missing_packages())) {
  stop("Could not install: ", toString(missing_packages()))
}
