"""Rows on their way down one or more trees, with the totals of the nodes that they are in."""

from collections.abc import Iterable, Mapping, Sequence

from sqltree import terms
from sqltree.engines.base import by_column
from sqltree.errors import warn
from sqltree.model import Split
from sqltree.objectives.objective import Objective
from sqltree.objectives.totals import Totals
from sqltree.queries.histograms.counts import node_sums
from sqltree.sql.build import Relation
from sqltree.training.histograms.routing import Move, leaves_rows_waiting, plan_moves
from sqltree.training.histograms.rows import StoredRows

# Rows with missing values may break into fragments until there are this many times as many, or this many.
MAX_FRAGMENT_RATIO = 3
MIN_FRAGMENT_LIMIT = 2_000_000


class Descent:
    """`totals` has each node of the present level that holds a row."""

    def __init__(self, rows: StoredRows, objective: Objective, roots: int = 1, *, copies: int = 0) -> None:
        """`copies` is how many more rows there may be, because a node is given several splits."""
        self.rows = rows
        self._objective = objective
        self._no_rows = objective.no_rows
        self._limit = max(MAX_FRAGMENT_RATIO * (objective.fixed_point.rows + copies), MIN_FRAGMENT_LIMIT)
        self._has_warned = False
        self.totals = self._add_up(rows.relation, dict.fromkeys(range(roots), self._no_rows))

    def __getitem__(self, node: int) -> Totals:
        return self.totals.get(node, self._no_rows)

    def step(self, splits: Iterable[tuple[int, Split]], *, is_last: bool = False) -> list[Move]:
        """Move the rows of these nodes to their children, and let go of all other rows."""
        keys = self.rows.layout.keys
        moves = plan_moves(splits, keys)
        parents = {child: self[move.node] for move in moves for child in move.children}
        self.rows.route(moves, is_last=is_last)
        self.totals = self._add_up(self.rows.relation, parents)
        # Rows that lack a value are spread once the others have shown each branch's share.
        if waiting := [x for x in moves if x.waiting in self.totals and leaves_rows_waiting(x.split, keys)]:
            fragments = self.rows.spread(by_column("waiting child share", self._shares(waiting)))
            for child, added in self._add_up(fragments, parents).items():
                self.totals[child] = self[child].plus(added)
        return moves

    def _add_up(self, rows: Relation, parents: Mapping[int, Totals]) -> dict[int, Totals]:
        """Add up each node on its parent's scale, and again where that is much too wide."""
        found = self._add_up_on(rows, parents)
        finer = {
            node: totals._replace(scale=scale)
            for node, totals in found.items()
            if (scale := self._objective.finer_scale(totals))
        }
        return found | self._add_up_on(rows, finer) if finer else found

    def _add_up_on(self, rows: Relation, scales: Mapping[int, Totals]) -> dict[int, Totals]:
        objective, space = self._objective, self.rows.space
        constants = objective.scale_columns(list(scales.values()))
        nodes = space.engine.constants({"node": list(scales), **constants}) if constants else None
        wanted = node_sums(rows, nodes, objective.group_keys, objective.total_sums())
        return objective.read_totals(space.fetch(wanted, "Add up the rows of each node."), scales)

    def _shares(self, moves: Sequence[Move]) -> list[tuple[int, int, float]]:
        """Give each branch the same share of the waiting rows as it has of the rest."""
        totals, shares = self.totals, []
        spare = self._limit - sum(node.stored_rows for node in totals.values())
        for move in moves:
            weights = {child: totals[child].weight for child in move.children if child in totals}
            weights = weights or dict.fromkeys(move.children, 1.0)
            added = totals.pop(move.waiting).stored_rows * (len(weights) - 1)
            if added and added > spare:
                weights, added = {max(weights, key=weights.__getitem__): 1.0}, 0
                self._warn_of_limit()
            spare -= added
            whole = sum(weights.values())
            shares += [(move.waiting, child, weight / whole) for child, weight in weights.items()]
        return shares

    def _warn_of_limit(self) -> None:
        if not self._has_warned:
            warn(
                f"Rows with missing values broke into {self._limit:,.0f} fragments, which is the limit, so "
                "at some deep nodes they took the heaviest branch alone. "
                f"Set {terms.parameter('max_depth')}, or raise {terms.parameter('min_cases')}."
            )
        self._has_warned = True
