"""The two places of a fit: the engine that holds the rows and counts, and a DuckDB that chooses."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

import numpy as np
import pandas as pd
from sqlglot import exp

from sqltree.engines.base import Workspace, by_column
from sqltree.engines.duckdb import DuckDB
from sqltree.sql.build import Relation, select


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
        engine = self.local.engine
        assert isinstance(engine, DuckDB)
        names = query.named_selects
        numbers = np.array(self.data.fetch(query, purpose), dtype=float).reshape(-1, len(names))
        if name in self._frames:
            engine.unregister(self._frames.pop(name))
        self._frames[name] = engine.register(pd.DataFrame(numbers, columns=names))
        return self._frames[name]

    def to_data(self, table: exp.Table, names: str, purpose: str) -> Relation:
        """Let `data` read a small table of whole numbers in `local`, which must have a row."""
        if self.local is self.data:
            return table
        rows = self.local.fetch(select(table, *map(exp.column, names.split())), purpose)
        return self.data.engine.constants(by_column(names, (list(map(int, row)) for row in rows)))


@contextmanager
def with_local_duckdb(data: Workspace) -> Iterator[Workspaces]:
    if isinstance(data.engine, DuckDB):
        yield Workspaces(data, data)
        return
    with closing(DuckDB.in_memory()) as engine, engine.workspace() as local:
        yield Workspaces(data, local)
