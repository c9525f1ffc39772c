"""Databricks SQL, through databricks-sql-connector."""

from typing import Any

from sqltree.dialects import dialect_named
from sqltree.engines.warehouses.dbapi import Warehouse


class Databricks(Warehouse):
    dialect = dialect_named("databricks")

    def _arrow(self, statement: str) -> Any:
        return self._read(statement, lambda cursor: cursor.fetchall_arrow())
