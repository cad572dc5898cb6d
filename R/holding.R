# A *holding* is an environment with the rows that one process has of data too large for a data frame. It
# keeps them as `parts`: model frames, which lie in its `folder` if they came in batches. The functions that
# take a holding first are the steps of a fit, and run wherever the holding is.

batch_rows <- 50000

# Reads the source once. Returns its outline, as outline.R describes, or NULL if it has no rows.
scan_holding <- function(holding, given) {
  reader <- holding$reader
  engine <- engine_settings(given$control)
  size <- given$control$chunk_rows %||% batch_rows
  next_batch <- reader$start(intersect(reader$columns, model_names(given)), size)
  outlines <- list()
  read <- 0
  while (!is.null(batch <- next_batch())) {
    engine$progress(paste("reading row", big(read + 1)))
    row.names(batch) <- as.integer(read) + seq_len(nrow(batch))
    read <- read + nrow(batch)
    part <- read_batch(given, batch)
    if (!is.null(part)) {
      outlines <- add_outline(outlines, part$outline, given)
      keep_part(holding, part$frame, size)
    }
  }
  holding$empty <- !length(outlines)
  if (length(outlines)) join_outlines(outlines, given)
}

open_holding <- function(holding, data) {
  holding$reader <- batch_reader(data)
  holding$parts <- list()
  holding$folder <- if (is.data.frame(data)) "" else tempfile("elbo")
  if (nzchar(holding$folder)) {
    dir.create(holding$folder)
  }
  holding$reader$columns
}

close_holding <- function(holding) {
  if (!is.null(holding$reader)) {
    holding$reader$close()
  }
  if (!is.null(holding$shard)) {
    core_close_shard(holding$shard)
  }
  unlink(holding$folder[nzchar(holding$folder)], recursive = TRUE)
  rm(list = names(holding), envir = holding)
}

keep_part <- function(holding, frame, size) {
  if (!nzchar(holding$folder)) {
    holding$parts <- list(function() frame)
    return()
  }
  for (first in seq(1, nrow(frame), by = size)) {
    rows <- first:min(first + size - 1, nrow(frame))
    path <- tempfile("part", holding$folder)
    append_object(if (nrow(frame) > size) frame[rows, , drop = FALSE] else frame, path)
    holding$parts <- c(holding$parts, object_reader(path))
  }
}

append_object <- function(object, path) {
  connection <- file(path, "ab")
  on.exit(close(connection))
  serialize(object, connection, xdr = FALSE)
}

read_objects <- function(path, count) {
  connection <- file(path, "rb")
  on.exit(close(connection))
  lapply(seq_len(count), function(i) unserialize(connection))
}

object_reader <- function(path) {
  force(path)
  function() read_objects(path, 1)[[1]]
}

part_rows <- function(part, model) {
  frame <- part()
  read_rows(model, frame, read_response(frame, model$family, model$extras, model$response))
}

holding_totals <- function(holding, model) {
  engine <- engine_settings(model$control)
  for (part in holding$parts) {
    engine$progress("summing the rows")
    own <- row_totals(model, part_rows(part, model), engine)
    holding$totals <- if (is.null(holding$totals)) own else add_totals(holding$totals, own)
  }
  holding$totals
}

# The rows as the core takes them: in parts that hold whole top groups of the chain.
holding_rows <- function(holding, model, warm) {
  part <- function(i) core_rows(model, part_rows(holding$parts[[i]], model), warm)
  parts <- length(holding$parts)
  top <- rev(model$structure$chain + 1)[1]
  if (is.na(top) || parts < 2) {
    return(list(parts = parts, part = part, folder = holding$folder))
  }
  # Each bucket takes a run of levels. It should be large beside the sums that its chunks return.
  size <- model$control$chunk_rows %||% max(batch_rows, 4 * sparse_effects(model$structure))
  before <- cumsum(as.double(holding$totals$counts[[top]])) - holding$totals$counts[[top]]
  bucket_of <- as.integer(before %/% size) + 1L
  paths <- tempfile(sprintf("bucket%d-", seq_len(max(bucket_of))), holding$folder)
  pieces <- integer(length(paths))
  engine <- engine_settings(model$control)
  for (i in seq_len(parts)) {
    engine$progress("sorting the rows")
    rows <- part(i)
    arrays <- row_arrays(rows)
    buckets <- split(seq_len(rows$design$rows), bucket_of[rows$design$factors[[top]]$level])
    for (b in names(buckets)) {
      append_object(block_rows(arrays, buckets[[b]]), paths[as.integer(b)])
    }
    pieces[as.integer(names(buckets))] <- pieces[as.integer(names(buckets))] + 1L
  }
  filled <- which(pieces > 0)
  bucket <- function(i) {
    on.exit(unlink(paths[filled[i]]))
    with_arrays(rows, do.call(Map, c(join_rows, read_objects(paths[filled[i]], pieces[filled[i]]))))
  }
  list(parts = length(filled), part = bucket, folder = holding$folder)
}

join_rows <- function(...) if (is.matrix(..1)) rbind(...) else c(...)

# Calls f(array) for each array of `rows` that has an entry for each row, and puts the result in its place.
map_row_arrays <- function(rows, f) {
  rows$response <- lapply(rows$response[c("y", "weight", "offset", "start")], f)
  for (part in c("columns", "factors")) {
    rows$design[[part]] <- rapply(rows$design[[part]], f, how = "replace")
  }
  rows
}

row_arrays <- function(rows) {
  arrays <- list()
  map_row_arrays(rows, function(array) length(arrays[[length(arrays) + 1]] <<- unname(array)))
  arrays
}

with_arrays <- function(rows, arrays) {
  at <- 0
  rows$design$rows <- length(arrays[[1]])
  map_row_arrays(rows, function(array) arrays[[at <<- at + 1]])
}

open_shard <- function(holding, model, warm) {
  if (!is.null(holding$shard)) {
    core_close_shard(holding$shard)
  }
  rows <- holding_rows(holding, model, warm)
  holding$shard <- core_open_shard(rows, model$structure, engine_settings(model$control))
  invisible()
}

answer_request <- function(holding, request) core_answer(holding$shard, request)
