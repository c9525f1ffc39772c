"""Training rows in scratch tables, which are written anew at each level with the rows' new nodes."""

from collections.abc import Callable, Sequence

from sqlglot import exp

from sqltree.engines.base import Constants, Row, Workspace
from sqltree.engines.scratch import Scratch
from sqltree.errors import SourceChangedError
from sqltree.objectives.fixed_point import FixedPoint
from sqltree.queries.histograms import routes
from sqltree.queries.prepare import staging
from sqltree.queries.prepare.layout import Layout
from sqltree.queries.prepare.staging import ONE_ROOT, Roots
from sqltree.sql.build import Relation, select
from sqltree.training.histograms.routing import Move, split_tables
from sqltree.training.histograms.rows import RoutedRows, TrainingRows


class StoredRows(RoutedRows):
    """`relation` gives the rows of the present level, each with its `node`."""

    def __init__(self, space: Workspace, layout: Layout, relation: Relation) -> None:
        self.space = space
        self.layout = layout
        self.relation = relation
        self.scratch = Scratch(space)

    def fetch(self, by_node: Callable[[Relation], exp.Query], purpose: str) -> list[Row]:
        return self.space.fetch(by_node(self.relation), purpose)

    def route(self, moves: Sequence[Move], *, keep: bool = True) -> None:
        tables = split_tables(moves, self.layout.keys, self.space.engine.constants)
        self.relation = routes.routed(self.relation, self.layout, tables)
        if keep:
            self.relation = self.scratch.replace(self.relation, "rows", "Send each row to its child node.")

    def spread(self, shares: Constants) -> RoutedRows:
        rows, table = self.relation, self.space.engine.constants(shares)
        self.relation = routes.spread(rows, self.layout, table, with_others=True)
        return StoredRows(self.space, self.layout, routes.spread(rows, self.layout, table, with_others=False))

    def close(self) -> None:
        self.scratch.clear()


class StagedTable(TrainingRows):
    """The training rows in a scratch table, all at the root."""

    def __init__(
        self, space: Workspace, rows: exp.Query, layout: Layout, fixed_point: FixedPoint, *, is_all: bool
    ) -> None:
        self.space = space
        self.layout = layout
        self.table = space.store(rows, "rows", "Copy the rows as numbers, each in the root node.")
        if is_all:
            counting = select(self.table, *fixed_point.size_sums())
            [sums] = space.fetch(counting, "Check that these are the rows that were profiled.")
            if not sums[0] or fixed_point.sizes(sums)[1] != fixed_point.rows:
                raise SourceChangedError

    def start(self, roots: Roots = ONE_ROOT) -> StoredRows:
        rows = staging.at_roots(self.table, self.layout, self.space.engine.constants, roots)
        return StoredRows(self.space, self.layout, rows)
