# Sources that give their rows a batch at a time. A reader has the source's `columns`, `start(columns, size)`,
# which returns a function that gives the next batch or NULL, and `close()`.

is_batched <- function(data) {
  (isS4(data) && methods::is(data, "DBIResult")) ||
    inherits(data, c("tbl_sql", "ArrowObject", "arrow_dplyr_query", "nanoarrow_array_stream"))
}

batch_reader <- function(data) {
  if (is.data.frame(data)) {
    frame_reader(data)
  } else if (inherits(data, "tbl_sql")) {
    query_reader(DBI::dbSendQuery(dbplyr::remote_con(data), dbplyr::remote_query(data)))
  } else if (is_batched(data)) {
    if (isS4(data)) query_reader(data) else arrow_reader(data)
  } else {
    refuse(
      "A shard must be a data frame, a DBI query or an Arrow dataset, not {.cls {class(data)}}.",
      "bad_data"
    )
  }
}

frame_reader <- function(data) {
  list(columns = names(data), close = invisible, start = function(columns, size) {
    left <- list(as.data.frame(data)[columns])
    function() {
      on.exit(left <<- list(NULL))
      left[[1]]
    }
  })
}

query_reader <- function(result) {
  if (!DBI::dbIsValid(result) || DBI::dbGetRowCount(result) > 0) {
    refuse(
      c("The query has already been read.", i = "Send it again with {.fn DBI::dbSendQuery}."),
      "bad_data"
    )
  }
  list(
    columns = DBI::dbColumnInfo(result)$name,
    close = function() DBI::dbClearResult(result),
    start = function(columns, size) {
      function() if (!DBI::dbHasCompleted(result)) DBI::dbFetch(result, size)[columns]
    }
  )
}

# A dictionary's order is that of a factor's levels.
arrow_column <- function(array) {
  nanoarrow::convert_array(array, if (!is.null(array$dictionary)) factor())
}

arrow_reader <- function(data) {
  rlang::check_installed("nanoarrow", "to read Arrow data.")
  if (inherits(data, "nanoarrow_array_stream") && !nanoarrow::nanoarrow_pointer_is_valid(data)) {
    refuse(c("The stream has already been read.", i = "Open it again."), "bad_data")
  }
  stream <- nanoarrow::as_nanoarrow_array_stream(data)
  list(
    columns = names(stream$get_schema()$children),
    close = stream$release,
    start = function(columns, size) {
      function() {
        batch <- stream$get_next()
        if (!is.null(batch)) list2DF(lapply(batch$children[columns], arrow_column))
      }
    }
  )
}
