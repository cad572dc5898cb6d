# CRAN allows two cores.
withr::local_options(
  parallelly.availableCores.custom = function() 2L,
  .local_envir = teardown_env()
)
