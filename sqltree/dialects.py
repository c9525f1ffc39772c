"""Each SQL dialect's literals and limits, as a record."""

from dataclasses import dataclass

from sqltree.errors import ParameterError, suggest


@dataclass(frozen=True)
class Dialect:
    name: str  # also its name in sqlglot


DIALECTS = {name: Dialect(name) for name in ("duckdb", "postgres", "sqlite", "spark")}


def dialect_named(name: str) -> Dialect:
    if name not in DIALECTS:
        raise ParameterError(f"There is no dialect {name!r}. {suggest(name, DIALECTS)}")
    return DIALECTS[name]
