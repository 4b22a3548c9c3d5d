"""The one reader of users' files. Their rows stay in DuckDB, so memory does not grow with them."""
