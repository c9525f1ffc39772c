"""DuckDB."""

from collections.abc import Mapping, Sequence

import duckdb
from sqlglot import exp

from sqltree.dialects import dialect_named
from sqltree.engines.base import Engine, Row
from sqltree.model import Column, Kind

KINDS: dict[str, Kind] = {
    "TINYINT": "integer", "SMALLINT": "integer", "INTEGER": "integer", "BIGINT": "integer",
    "FLOAT": "float", "DOUBLE": "float", "DECIMAL": "decimal", "DATE": "date", "TIMESTAMP": "timestamp",
    "VARCHAR": "text", "ENUM": "text", "BOOLEAN": "boolean",
}  # fmt: skip


class DuckDB(Engine):
    dialect = dialect_named("duckdb")

    def __init__(self, connection: duckdb.DuckDBPyConnection) -> None:
        self.connection = connection

    def _run(self, statement: str) -> list[Row]:
        return self.connection.execute(statement).fetchall()

    def columns(self, source: exp.Query | exp.Table) -> list[Column]:
        described = self.run(f"DESCRIBE {self.render(source)}")
        return [Column(name, KINDS.get(type_.split("(")[0]), type_) for name, type_, *_ in described]

    def constants(self, columns: Mapping[str, Sequence[int] | Sequence[float]]) -> exp.Query:
        # One text a column: the parser takes fifteen times as long over the same numbers in VALUES.
        def unnested(name: str, values: Sequence[float]) -> exp.Expr:
            element = exp.DataType.Type.DOUBLE if isinstance(values[0], float) else exp.DataType.Type.BIGINT
            array = exp.DataType(
                this=exp.DataType.Type.ARRAY, expressions=[exp.DataType(this=element)], nested=True
            )
            numbers = exp.Cast(this=exp.Literal.string(repr(list(values))), to=array)
            return exp.Alias(this=exp.Explode(this=numbers), alias=exp.Identifier(this=name))

        return exp.Select(expressions=[unnested(name, values) for name, values in columns.items()])
