"""Pure functions from plans to sqlglot trees. Nothing here runs a query."""
