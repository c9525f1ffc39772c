"""Temporary tables that are let go of together, as soon as they are no longer read."""

from sqlglot import exp

from sqltree.engines.base import Workspace


class Scratch:
    def __init__(self, space: Workspace) -> None:
        self._space = space
        self._tables: list[exp.Table] = []

    def add(self, query: exp.Query, purpose: str) -> exp.Table:
        self._tables.append(self._space.store(query, purpose))
        return self._tables[-1]

    def adopt(self, table: exp.Table) -> None:
        self._tables.append(table)

    def replace(self, query: exp.Query, purpose: str) -> exp.Table:
        """Store a query, which may read the tables held so far, in place of them all."""
        stored = self._space.store(query, purpose)
        self.clear()
        self._tables.append(stored)
        return stored

    def clear(self) -> None:
        while self._tables:
            self._space.drop(self._tables.pop())
