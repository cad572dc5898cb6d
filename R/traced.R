# A traced array stands for values that depend on parameters. It holds the numbers of their slots in a
# graph, so R's own code can index and reshape it, while arithmetic adds operations to the graph.

is_traced <- function(x) inherits(x, "elbo_traced")

# A mistake in a model. The statement that was running is added to the message when it is caught.
mistake <- function(message, .envir = parent.frame()) refuse(message, "mistake", .envir)

graph_of <- function(values) attr(Find(is_traced, values), "graph")

with_graph <- function(slots, graph) {
  attr(slots, "graph") <- graph
  oldClass(slots) <- "elbo_traced"
  slots
}

slots_of <- function(x, graph) {
  if (!is_traced(x)) {
    x <- core_as_slots(graph, x)
  }
  attr(x, "graph") <- NULL
  unclass(x)
}

# Calls a function of R's that only moves the elements of `values` about.
rearranged <- function(move, values, ...) {
  graph <- graph_of(values)
  options <- lapply(list(...), data_only)
  if (is.null(graph)) {
    return(do.call(move, c(values, options)))
  }
  slots <- do.call(move, c(lapply(values, slots_of, graph), options))
  if (anyNA(slots)) {
    mistake("It refers to an element that does not exist.")
  }
  storage.mode(slots) <- "integer"
  with_graph(slots, graph)
}

data_only <- function(x) {
  if (is_traced(x)) {
    mistake(
      "A size, range, option or condition depends on a parameter, and may depend only on data."
    )
  }
  x
}

# A condition or a switch, read as `if` reads it.
holds <- function(test) {
  if (!is.atomic(data_only(test)) || length(test) != 1 || is.na(as.logical(test))) {
    mistake(
      if (is.atomic(test) && anyNA(test)) {
        "It meets a missing value."
      } else {
        "A condition or switch must be one TRUE or FALSE. For a vector of them, use {.fn ifelse}."
      }
    )
  }
  as.logical(test)
}

joined <- function(values) rearranged(c, Filter(length, unname(values)))

reshaped <- function(x, dimensions = NULL) `dim<-`(x, dimensions)

elementwise <- function(name, ...) core_apply(name, list(...))

if_negative <- function(test, yes, no) core_apply("if_negative", list(test, yes, no))

softplus <- function(x) core_apply("softplus", list(x))

total <- function(x) core_reduce_rows(x, 1)

# These let the package's own formulas use traced arrays. Users' code goes through `translate()`.
#' @export
Ops.elbo_traced <- function(e1, e2) {
  operator <- language[[.Generic]]
  if (missing(e2)) operator(e1) else operator(e1, e2)
}

#' @export
Math.elbo_traced <- function(x, ...) language[[.Generic]](x, ...)

#' @export
`[.elbo_traced` <- function(x, ...) {
  slots <- NextMethod()
  if (anyNA(slots)) {
    mistake("An index is missing or beyond the {length(x)} element{?s} of what it indexes.")
  }
  with_graph(slots, attr(x, "graph"))
}

#' @export
t.elbo_traced <- function(x) rearranged(t, list(x))
