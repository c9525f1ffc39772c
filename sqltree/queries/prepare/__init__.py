"""Queries that read the user's table: to describe its columns, and to stage its rows as numbers."""
