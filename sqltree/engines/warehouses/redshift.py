"""Redshift, through redshift-connector, which cannot cancel a statement."""

from sqltree.dialects import dialect_named
from sqltree.engines.warehouses.dbapi import Warehouse


class Redshift(Warehouse):
    dialect = dialect_named("redshift")
    replaces_tables = False
    rename_moves = False
    snapshot = "BEGIN"

    def _in_transaction(self) -> bool:
        return bool(self.connection.in_transaction)
