"""Two copies of a table, row by row: for `diff`, and for a refresh that meets a change."""
