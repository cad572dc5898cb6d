# Reading and writing elements in a model. An index is data, or a discrete parameter.

is_plain_index <- function(index) !is.object(index) && !is.character(index)

pick <- function(x, ..., drop = TRUE) {
  indices <- list(...)
  if (all(vapply(indices, is_plain_index, NA))) {
    return(x[..., drop = drop])
  }
  latent <- Position(is_traced, indices)
  if (!is.na(latent)) {
    return(pick_by_parameter(x, indices, latent, drop))
  }
  do.call(`[`, c(list(x), by_level(indices, x), drop = drop))
}

# A factor picks elements by its labels if they have names, so that the order of levels can't matter.
by_level <- function(indices, x) {
  labels <- if (length(indices) > 1) {
    dimnames(x)
  } else {
    list(names(x) %||% if (NCOL(x) == 1) rownames(x))
  }
  for (k in which(!vapply(indices, is_plain_index, NA))) {
    index <- if (is.factor(indices[[k]])) indices[[k]] else factor(indices[[k]])
    if (anyNA(index)) {
      mistake("It meets a missing value.")
    }
    places <- match(levels(index), labels[[k]])[index]
    if (!all(is.na(places)) && anyNA(places)) {
      mistake("It has no element for the level {.val {as.character(index[is.na(places)][1])}}.")
    }
    indices[[k]] <- if (anyNA(places)) as.integer(index) else places
  }
  indices
}

# Tries each value that the index might have.
pick_by_parameter <- function(x, indices, position, drop) {
  index <- indices[[position]]
  if (core_is_continuous(index)) {
    mistake(
      "An index depends on a continuous parameter. It may hold only data and discrete parameters."
    )
  }
  extent <- if (length(indices) == 1) length(x) else dim(x)[position]
  signalCondition(structure(
    class = c("elbo_latent_index", "condition"),
    list(index = index, extent = extent)
  ))
  result <- NULL
  for (k in rev(seq_len(extent))) {
    indices[[position]] <- rep(k, length(index))
    candidate <- do.call(pick, c(list(x), indices, drop = FALSE))
    own <- index[if (length(indices) == 1) TRUE else c(slice.index(candidate, position))]
    result <- if (is.null(result)) {
      candidate
    } else {
      if_negative(reshaped(own - (k + 0.5), dim(candidate)), candidate, result)
    }
  }
  if (drop) base::drop(unname(result)) else result
}

# Runs `name[...] <- value` in `env`, without copying the array.
write_elements <- function(env, name, value, ...) {
  indices <- by_level(lapply(list(...), data_only), env[[name]])
  graph <- attr(if (is_traced(value)) value else env[[name]], "graph")
  if (!is.null(graph)) {
    if (!is_traced(env[[name]])) {
      env[[name]] <- core_as_slots(graph, replace(env[[name]], is.na(env[[name]]), 0))
    }
    value <- if (is_traced(value)) value else core_as_slots(graph, value)
  }
  target <- as.call(c(quote(`[`), as.name(name), indices))
  size <- length(eval(target, env))
  if (length(value) != 1 && length(value) != size) {
    mistake("It puts {length(value)} values into {size} element{?s}.")
  }
  eval(call("<-", target, value), env)
}
