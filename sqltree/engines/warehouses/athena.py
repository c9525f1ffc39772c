"""Athena, through PyAthena. Its queries are Trino's."""

from dataclasses import replace
from typing import Any

from sqltree.dialects import dialect_named
from sqltree.engines.warehouses.catalogs import CATALOGS, Catalog
from sqltree.engines.warehouses.dbapi import Warehouse


class Athena(Warehouse):
    dialect = replace(dialect_named("trino"), max_query_bytes=262_144)
    creates = ("VIEW",)  # a table that is dropped, or fails half-way, leaves its files in S3

    @property
    def catalog(self) -> Catalog:
        return replace(CATALOGS["trino"], title="Athena", float32_types=("real", "float"))

    def _cursor(self) -> Any:
        from pyathena.cursor import Cursor

        return self.connection.cursor(Cursor)  # the others read CSV, where NULL and '' can look alike
