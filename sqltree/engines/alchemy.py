"""Borrows the driver's own connection from a SQLAlchemy engine, connection or URL."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from sqltree.engines.credentials import opened
from sqltree.errors import EngineError

# SQLAlchemy's names, where they are not sqltree's.
_DIALECTS = {
    "awsathena": "athena",
    "clickhousedb": "clickhouse",
    "mariadb": "mysql",
    "mssql": "tsql",
    "postgresql": "postgres",
}
_DEFAULT_DRIVERS = {"mysql": "pymysql", "mssql": "mssqlpython", "redshift": "redshift_connector"}


@dataclass(frozen=True)
class Borrowed:
    connection: Any
    dialect: str
    url: str
    give_back: Callable[[], object]


def dialect_of(scheme: str) -> str:
    name = scheme.partition("+")[0]
    return _DIALECTS.get(name, name)


def from_url(url: str) -> Borrowed:
    scheme, _, rest = url.partition("://")
    if driver := _DEFAULT_DRIVERS.get(scheme := scheme.lower()):
        scheme = f"{scheme}+{driver}"

    def open_() -> Any:
        try:
            import sqlalchemy
        except ImportError:
            raise EngineError(f"A {scheme}:// URL needs SQLAlchemy. Run pip install sqlalchemy.") from None
        try:
            return sqlalchemy.create_engine(f"{scheme}://{rest}", poolclass=sqlalchemy.NullPool)
        except (ImportError, sqlalchemy.exc.NoSuchModuleError) as error:
            raise EngineError(
                f"A {scheme}:// URL needs that database's client and its SQLAlchemy dialect: {error}. "
                "Install them."
            ) from None

    return from_engine(opened(open_, scheme, url), url)


def from_engine(engine: Any, url: str = "") -> Borrowed:
    url = url or engine.url.render_as_string(hide_password=False)
    pooled = opened(engine.raw_connection, engine.name, url)
    return Borrowed(pooled.driver_connection, dialect_of(engine.name), url, pooled.close)


def from_connection(connection: Any) -> Borrowed:
    """Share a connection, and so its open transaction."""
    url, name = connection.engine.url.render_as_string(hide_password=False), connection.dialect.name
    pooled = opened(lambda: connection.connection, name, url)
    # It is the user's to close, and is only held, so that it does not go back to the pool meanwhile.
    return Borrowed(pooled.driver_connection, dialect_of(name), url, lambda: connection)
