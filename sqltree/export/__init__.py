"""A model as SQL text, rules or dbt files."""
