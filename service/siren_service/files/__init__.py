"""The one reader of users' files.

A file passes through `sources` (unpacked), `grids` (rows of text cells), `columns` (which cell
is what) and then `ratings`, `events` or `items` (typed, checked rows). The rows stay in DuckDB,
which spills to disk, so memory does not grow with the file.
"""
