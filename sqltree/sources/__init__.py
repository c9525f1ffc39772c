"""Files and data frames, as relations that DuckDB can read."""
