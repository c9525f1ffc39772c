"""Histogram sources: where the rows are sent down the tree and counted."""
