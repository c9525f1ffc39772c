"""What sqltree asks of a database."""

import logging
import uuid
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from sqlglot import ErrorLevel, exp

from sqltree.dialects import Dialect
from sqltree.model import Column, Kind, Value

log = logging.getLogger("sqltree.sql")

Row = tuple[Any, ...]


class Engine(ABC):
    """A connection that runs sqlglot trees."""

    dialect: Dialect

    @abstractmethod
    def _run(self, statement: str) -> list[Row]:
        """Run one statement and give its rows. The driver's errors become `EngineError`s here."""

    @abstractmethod
    def columns(self, source: exp.Query | exp.Table) -> list[Column]:
        """The names and kinds of a source's columns."""

    def run(self, statement: str) -> list[Row]:
        log.debug("%s", statement)
        return self._run(statement)

    def render(self, statement: exp.Expr) -> str:
        pretty = log.isEnabledFor(logging.DEBUG)
        return statement.sql(self.dialect.name, pretty=pretty, unsupported_level=ErrorLevel.RAISE)

    def fetch(self, query: exp.Query) -> list[Row]:
        return self.run(self.render(query))

    def value(self, fetched: Any, kind: Kind) -> Value:
        """What the driver gave for a column of this kind, as the model's type for the kind."""
        return fetched  # type: ignore[no-any-return]

    def constants(self, columns: Mapping[str, Sequence[int] | Sequence[float]]) -> exp.Query:
        """A query that gives these equally long, non-empty columns of BIGINTs and finite DOUBLEs."""
        raise NotImplementedError

    @contextmanager
    def workspace(self) -> Iterator["Workspace"]:
        """Scratch space and settings for one job. All is dropped and restored however the job ends."""
        space = Workspace(self)
        try:
            yield space
        finally:
            space.clear()


class Workspace:
    """Temporary tables under unique names."""

    # False where a stored query can only be repeated as a CTE in each query that reads it.
    keeps_tables = True

    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self._prefix = f"sqltree_{uuid.uuid4().hex[:12]}"
        self._made = 0
        self._live: dict[str, None] = {}

    def fetch(self, query: exp.Query) -> list[Row]:
        return self.engine.fetch(query)

    def store(self, query: exp.Query, purpose: str) -> exp.Table:
        self._made += 1
        name = f"{self._prefix}_{purpose}_{self._made}"
        self._live[name] = None
        self.engine.run(f"CREATE TEMPORARY TABLE {name} AS {self.engine.render(query)}")
        return exp.table_(name)

    def drop(self, table: exp.Table) -> None:
        self.engine.run(f"DROP TABLE IF EXISTS {table.name}")
        del self._live[table.name]

    def clear(self) -> None:
        for name in list(self._live):
            self.drop(exp.table_(name))
