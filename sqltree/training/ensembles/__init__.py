"""Forests and boosting: many trees from the one grower, on rows that are binned once."""
