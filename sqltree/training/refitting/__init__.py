"""Gives a model's splits the figures of other rows."""
