"""Opens files and data frames as DuckDB relations, and writes results to them."""
