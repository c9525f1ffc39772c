"""Training rows in scratch tables, which are written anew at each level with the rows' new nodes."""

from collections.abc import Sequence

from sqlglot import exp

from sqltree.engines.base import Constants, Workspace
from sqltree.engines.scratch import Scratch
from sqltree.errors import SourceChangedError
from sqltree.objectives.fixed_point import FixedPoint
from sqltree.queries.histograms import routes
from sqltree.queries.histograms.counts import node_sums
from sqltree.queries.prepare import staging
from sqltree.queries.prepare.layout import Layout
from sqltree.sql.build import Relation
from sqltree.training.histograms.routing import Move, split_tables


class StoredRows:
    """`relation` gives the rows of the present level, each with its `node`."""

    def __init__(self, space: Workspace, layout: Layout, relation: Relation) -> None:
        self.space = space
        self.layout = layout
        self.relation = relation
        self.scratch = Scratch(space)

    def route(self, moves: Sequence[Move], *, is_last: bool = False) -> None:
        """Send the rows to their children. The last level is read too few times to be worth storing."""
        tables = split_tables(moves, self.layout.keys, self.space.engine.constants)
        self.relation = routes.routed(self.relation, self.layout, tables)
        if not is_last:
            self.relation = self.scratch.replace(self.relation, "rows", "Send each row to its child node.")

    def spread(self, shares: Constants) -> Relation:
        """Share the waiting rows among the children, and give the fragments that this makes."""
        rows, table = self.relation, self.space.engine.constants(shares)
        self.relation = routes.spread(rows, self.layout, table, with_others=True)
        return routes.spread(rows, self.layout, table, with_others=False)

    def close(self) -> None:
        self.scratch.clear()


class StagedTable:
    """Every training row, at the root. Each pass over the rows starts from here."""

    def __init__(self, space: Workspace, rows: exp.Query, layout: Layout, fixed_point: FixedPoint) -> None:
        self.space = space
        self.layout = layout
        self.table = space.store(rows, "rows", "Copy the rows as numbers, each in the root node.")
        found = space.fetch(
            node_sums(self.table, None, ["node"], fixed_point.size_sums()),
            "Check that these are the rows that were profiled.",
        )
        if {node: fixed_point.sizes(sums)[1] for node, *sums in found} != {0: fixed_point.rows}:
            raise SourceChangedError

    def start(
        self, hidden: Sequence[int] = (), *, held_out: bool = False, needs_feature: bool = False
    ) -> StoredRows:
        """Start a tree for each `hidden` fold, with that fold's rows if `held_out`, or else the others'.

        With no folds, one tree gets all the rows. A row that `needs_feature` and lacks them all is left out.
        """
        rows = staging.with_any_feature(self.table, self.layout) if needs_feature else self.table
        if hidden:
            trees = self.space.engine.constants({"root": range(len(hidden)), "hidden": hidden})
            rows = staging.by_fold(rows, self.layout, trees, held_out=held_out)
        return StoredRows(self.space, self.layout, rows)
