"""Decision trees trained by SQL where the data already is, and compiled to CASE WHEN."""
