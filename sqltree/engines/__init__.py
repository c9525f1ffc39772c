"""Running SQL: one small module for each engine, and the sources that DuckDB reads."""
