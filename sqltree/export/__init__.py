"""From a model to SQL, dbt files, text and pictures."""
