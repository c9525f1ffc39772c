"""Any DB-API connection, with its dialect named."""

from typing import Any

from sqltree.dialects import Dialect
from sqltree.engines.base import DESCRIBING
from sqltree.engines.warehouses.dbapi import Warehouse
from sqltree.model import Column
from sqltree.sql.build import Relation, select, sql, user_column


class AnyDriver(Warehouse):
    """A driver that sqltree does not know, so its transactions and threads are left alone."""

    creates = ()
    waits_in_background = False

    def __init__(self, connection: Any, dialect: Dialect) -> None:
        super().__init__(connection)
        self.dialect = dialect

    def columns(self, source: Relation) -> list[Column]:
        columns = super().columns(source)
        if self.dialect.name != "sqlite":
            return columns
        # Its columns have no types, so ask what they hold: text sorts after real, and real after integer.
        held = [sql("MAX(NULLIF(TYPEOF(:x), 'null'))", "sqlite", x=user_column(c.name, "s")) for c in columns]
        [types] = self.fetch(select(source, *held), DESCRIBING)
        return [
            self.catalog.column((c.name, type_ or "NULL")) for c, type_ in zip(columns, types, strict=True)
        ]
