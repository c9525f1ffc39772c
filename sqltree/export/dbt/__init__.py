"""A model as files in a dbt project."""
