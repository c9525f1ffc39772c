"""Exports a model as files in a dbt project."""
