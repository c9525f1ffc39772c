"""Marks the cases of a test that need more than DuckDB and SQLite."""

import pytest


def marked(engines):
    """Turn engines' names into parameters, of which a plain `pytest` runs only the built-in two."""
    built_in = ("duckdb", "sqlite")
    return [pytest.param(name, marks=() if name in built_in else pytest.mark.engine) for name in engines]
