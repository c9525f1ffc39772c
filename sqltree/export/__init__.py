"""Exports a model as SQL text, rules or dbt files."""
