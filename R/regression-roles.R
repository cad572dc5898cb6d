# Chooses each factor's place in the linear algebra, as src/regression/model/layout.h describes.

# The coefficients and the crossed effects share one dense matrix of this size at most.
most_globals <- 4000

# A crossed factor with more effects than this is solved for by conjugate gradients.
most_dense_effects <- 100

# Completes the model for the structured engine. The `levels` of `nesting` are each grouping's, for rows that
# show how they nest, and its `whole` says which groupings have no level in two shards.
with_roles <- function(fit, nesting, crossed) {
  structure <- fit$structure
  structure$distribution <- paste(fit$family$family, fit$family$link, sep = "_")
  structure$other_priors <- fit$basis$other_priors
  effects <- effect_counts(structure)
  grouped <- seq_along(fit$groupings)
  structure$chain <- core_choose_chain(
    nesting$levels,
    structure,
    replace(logical(length(effects)), grouped, nesting$whole)
  )
  limit <- c(auto = most_dense_effects, dense = Inf, sparse = 0)[[crossed]]
  structure$sparse <- setdiff(grouped[effects[grouped] > limit] - 1L, structure$chain)

  dense <- setdiff(seq_along(effects), c(structure$chain, structure$sparse) + 1)
  if (sum(effects[dense]) + structure$coefficients > most_globals) {
    names <- c(grouping_names(fit$groupings), smooth_blocks(fit$smooths)$name)[dense]
    refuse(
      c(
        "There are too many effects for one dense matrix: {sum(effects[dense])} for {.var {names}}.",
        i = "With the coefficients, the limit is {most_globals}.",
        i = if (any(dense %in% grouped)) 'Use {.code vi_control(crossed = "sparse")}.'
      ),
      "too_large"
    )
  }
  # A coefficient with no column carries what all levels of a sparse factor's column do together.
  shifts <- sum(unlist(lapply(structure$factors[structure$sparse + 1], `[[`, "terms")))
  structure$coefficients <- structure$coefficients + shifts
  for (part in c("basis", "to_original")) {
    fit$basis[[part]] <- cbind(fit$basis[[part]], matrix(0, nrow(fit$basis[[part]]), shifts))
  }
  fit$structure <- structure
  fit
}

grouping_names <- function(groupings) vapply(groupings, `[[`, "", "name")

sparse_effects <- function(structure) sum(effect_counts(structure)[structure$sparse + 1])

effect_counts <- function(structure) {
  vapply(structure$factors, function(factor) factor$levels * sum(factor$terms), 0)
}
