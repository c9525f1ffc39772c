"""Temporary tables that are dropped together, as soon as they are no longer read."""

from sqlglot import exp

from sqltree.engines.base import Workspace
from sqltree.sql.build import Relation, as_query


class Scratch:
    def __init__(self, space: Workspace) -> None:
        self._space = space
        self._tables: list[exp.Table] = []

    def adopt(self, table: exp.Table) -> None:
        self._tables.append(table)

    def replace(self, rows: Relation, name: str, purpose: str) -> exp.Table:
        """Store a query, which may read the tables held so far, in place of them all."""
        stored = self._space.store(as_query(rows), name, purpose)
        self.clear()
        self.adopt(stored)
        return stored

    def clear(self) -> None:
        while self._tables:
            self._space.drop(self._tables.pop())
