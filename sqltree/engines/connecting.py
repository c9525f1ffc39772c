"""From a path, a URL or a live connection to its engine."""

import os
import re
import sqlite3
from contextlib import suppress
from pathlib import Path
from typing import Any

from sqltree import terms
from sqltree.engines.base import Engine
from sqltree.engines.duckdb import DuckDB
from sqltree.engines.postgres import Postgres
from sqltree.engines.spark import Spark
from sqltree.engines.sqlite import SQLite
from sqltree.errors import ParameterError

# By the package that defines a connection's class, so that no optional driver is imported to find out.
LIVE: dict[tuple[str, str], type[Engine]] = {
    ("_duckdb", "DuckDBPyConnection"): DuckDB,
    ("duckdb", "DuckDBPyConnection"): DuckDB,
    (sqlite3.__name__, "Connection"): SQLite,
    ("psycopg", "Connection"): Postgres,
    ("pyspark", "SparkSession"): Spark,
}

_CHOICES = (
    "Give a .duckdb path, a duckdb:///, sqlite:/// or postgresql:// URL, "
    "a duckdb, sqlite3 or psycopg 3 connection, or a SparkSession."
)


def engine_for(target: Any, threads: int | None, memory_limit: str | None) -> Engine:
    if target is not None and not isinstance(target, str | os.PathLike):
        _refuse_limits(threads, memory_limit)
        return _live(target)
    # No message repeats the address beyond its scheme, as it may hold a password.
    address = ":memory:" if target is None else os.fspath(target)
    scheme, separator, rest = address.partition("://")
    if separator:
        scheme, path = scheme.lower().partition("+")[0], rest.removeprefix("/")
    elif re.search(r"password=|:.*@", address, re.IGNORECASE) and not Path(address).is_file():
        raise ParameterError(f"That is neither a URL nor a file. {_CHOICES}")
    else:
        scheme, path = "sqlite" if _is_sqlite(address) else "duckdb", address
    if scheme == "duckdb":
        if path in ("", ":memory:"):
            return DuckDB.in_memory(threads, memory_limit)
        return DuckDB.from_file(_existing(path), threads, memory_limit)
    _refuse_limits(threads, memory_limit)
    if scheme == "sqlite":
        return SQLite.from_file(":memory:" if path in ("", ":memory:") else _existing(path))
    if scheme in ("postgresql", "postgres"):
        return Postgres.from_url(f"postgresql://{rest}")
    export = terms.either("to_sql", "sqltree export")
    raise ParameterError(f"sqltree does not train on {scheme!r}, though {export} may score there. {_CHOICES}")


def _live(connection: object) -> Engine:
    for base in type(connection).__mro__:
        if engine := LIVE.get((base.__module__.partition(".")[0], base.__name__)):
            return engine(connection)
    raise ParameterError(f"Cannot connect to a {type(connection).__name__}. {_CHOICES}")


def _is_sqlite(path: str) -> bool:
    with suppress(OSError), Path(path).expanduser().open("rb") as file:
        return file.read(16) == b"SQLite format 3\0"
    return False


def _existing(path: str) -> Path:
    file = Path(path).expanduser()
    if not file.is_file():
        raise ParameterError(
            f"There is no database file {path!r}. "
            "Check the path; in a URL, an absolute one follows four slashes."
        )
    return file


def _refuse_limits(threads: int | None, memory_limit: str | None) -> None:
    if threads is not None or memory_limit is not None:
        raise ParameterError(
            f"{terms.parameter('threads')} and {terms.parameter('memory_limit')} are for a DuckDB that "
            "sqltree opens. Set them in your database instead."
        )
