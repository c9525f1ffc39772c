"""Judging a fitted model on a table."""
