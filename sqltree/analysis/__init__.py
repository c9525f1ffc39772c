"""Measures a fitted model on a table."""
