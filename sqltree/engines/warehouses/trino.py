"""Trino, through its `trino` client."""

from typing import Any

from sqltree.dialects import dialect_named
from sqltree.engines.warehouses.dbapi import Warehouse


class Trino(Warehouse):
    dialect = dialect_named("trino")
    replaces_tables = False  # only some connectors can

    def _cursor(self) -> Any:
        return self.connection.cursor(legacy_primitive_types=False)

    def _in_transaction(self) -> bool:
        return self.connection.transaction is not None
