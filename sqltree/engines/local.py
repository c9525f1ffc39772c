"""The two places of a fit: the engine that holds the rows and counts, and a DuckDB that chooses."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager

import pandas as pd
from sqlglot import exp

from sqltree.engines.base import Workspace
from sqltree.engines.duckdb import DuckDB, PrivateDuckDB
from sqltree.sql.build import Relation


class _LocalDuckDB(PrivateDuckDB):
    is_local = True


class Workspaces:
    """`data` is where the rows are, and `local` is in a DuckDB. If the rows are in one, the two are one."""

    def __init__(self, data: Workspace, local: Workspace) -> None:
        self.data = data
        self.local = local
        self._frames: dict[str, exp.Table] = {}

    def to_local(self, query: exp.Query, name: str, purpose: str) -> Relation:
        """Let `local` read a query of numbers on `data`, until another is brought under this name."""
        if self.local is self.data:
            return query
        return self.register(
            pd.DataFrame(self.data.fetch_numbers(query, purpose), columns=query.named_selects), name
        )

    def register(self, numbers: pd.DataFrame, name: str) -> exp.Table:
        """Let `local` read a data frame, until another is registered under this name."""
        engine = self.local.engine
        assert isinstance(engine, DuckDB)
        if name in self._frames:
            engine.unregister(self._frames.pop(name))
        self._frames[name] = engine.register(numbers)
        return self._frames[name]


def local_duckdb() -> AbstractContextManager[DuckDB]:
    """Open a DuckDB in memory, to work on sums that another engine gave."""
    return closing(_LocalDuckDB(None, None))


@contextmanager
def with_local_duckdb(data: Workspace) -> Iterator[Workspaces]:
    if data.engine.stores_rows:
        yield Workspaces(data, data)
        return
    with local_duckdb() as engine, engine.workspace() as local:
        yield Workspaces(data, local)
