"""Queries that choose splits. They run in DuckDB, and read nothing but the step `histograms`."""
