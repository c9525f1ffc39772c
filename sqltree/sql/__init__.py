"""Building and rendering SQL with sqlglot. It knows nothing of trees."""
