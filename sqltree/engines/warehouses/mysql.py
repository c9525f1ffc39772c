"""MySQL, through PyMySQL."""

from typing import Any

from sqltree.dialects import dialect_named
from sqltree.engines.warehouses.dbapi import Warehouse
from sqltree.model import Column

_IN_TRANSACTION = 1  # a bit of the server's status
_BINARY = 63  # the number of that character set


class MySQL(Warehouse):
    dialect = dialect_named("mysql")
    replaces_tables = False
    snapshot = "START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY"

    def _cursor(self) -> Any:
        from pymysql.cursors import SSCursor

        return self.connection.cursor(SSCursor)  # it does not hold a whole result in memory

    def _cancel(self, cursor: Any) -> None:
        import pymysql

        own = self.connection
        address = {name: getattr(own, name) for name in ("host", "port", "unix_socket", "user", "password")}
        needs_tls = getattr(own, "_ssl_required", own.ssl)
        with pymysql.connect(**address, ssl=own.ctx if needs_tls else None) as other:
            other.query(f"KILL QUERY {own.thread_id()}")

    def _in_transaction(self) -> bool:
        self._call(lambda: self.connection.ping(reconnect=False))  # a SELECT leaves the status stale
        return bool(self.connection.server_status & _IN_TRANSACTION)

    def _described(self, cursor: Any) -> list[Column]:
        fields = cursor._result.fields  # `description` does not tell bytes from text
        are_bytes = [field.charsetnr == _BINARY for field in fields]
        return [
            Column(column.name, None, "binary") if is_bytes and column.kind == "text" else column
            for column, is_bytes in zip(super()._described(cursor), are_bytes, strict=True)
        ]
