"""Queries that give each tree of an ensemble its rows: resampled, and in boosting with their gradients."""
