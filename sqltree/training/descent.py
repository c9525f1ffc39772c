"""Staged rows on their way down one or more trees, a level at a time."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from sqlglot import exp

from sqltree.errors import warn
from sqltree.model import Split, Tree
from sqltree.queries.prepare.source import Relation
from sqltree.queries.search.routing import spread
from sqltree.training import totals
from sqltree.training.dataset import Dataset
from sqltree.training.routing import Move, leaves_waiting, plan_moves, route
from sqltree.training.totals import Reached, Scale

# Rows with missing values may break into fragments until there are this many times as many, or this many.
MAX_FRAGMENT_RATIO = 3
MIN_FRAGMENT_LIMIT = 2_000_000


class Descent:
    """`rows` has a `slot` for each node of the present level, and `moves` says how they came there."""

    def __init__(self, data: Dataset, rows: Relation, roots: int = 1, *, room: int = 0) -> None:
        """`room` is for rows that several splits of one slot will copy."""
        self.data = data
        self.rows = rows
        self.moves: list[Move] = []
        self.spread_slots: set[int] = set()  # of the level before
        self._owned: exp.Table | None = None
        self._empty = totals.nothing(data)
        self._limit = max(MAX_FRAGMENT_RATIO * (data.target.rows + room), MIN_FRAGMENT_LIMIT)
        self._has_warned = False
        scale = Scale.covering(data.target.low, data.target.high)
        self._reached = self._totals(dict.fromkeys(range(roots), scale))

    def __getitem__(self, slot: int) -> Reached:
        return self._reached.get(slot, self._empty)

    @property
    def entries(self) -> int:
        return sum(reached.entries for reached in self._reached.values())

    def step(self, splits: Sequence[tuple[int, Split]], *, is_last: bool = False) -> list[Move]:
        """Move the rows of these slots to their children, and let go of all other rows."""
        self.moves = plan_moves(self.data, splits)
        scales = {child: self[move.slot].scale for move in self.moves for child in move.children}
        routed = route(self.data, self.rows, self.moves)
        if is_last:
            self.rows = routed
        else:
            self._store(routed)
        self._reached = self._totals(scales)
        waiting = [m for m in self.moves if leaves_waiting(self.data, m.split) and self[m.waiting].entries]
        self.spread_slots = {move.slot for move in waiting}
        if waiting:
            self._store(spread(self.rows, self.data.layout, self._shares(waiting)))
            self._reached = self._totals(scales)
        return self.moves

    def close(self) -> None:
        if self._owned:
            self.data.space.drop(self._owned)
            self._owned = None

    def _store(self, rows: exp.Query) -> None:
        stored = self.data.space.store(rows, "rows")
        self.close()
        self.rows = self._owned = stored

    def _totals(self, scales: Mapping[int, Scale]) -> dict[int, Reached]:
        if self.data.classes:
            return totals.class_totals(self.data, self.rows)
        return totals.target_totals(self.data, self.rows, scales)

    def _shares(self, moves: Sequence[Move]) -> exp.Query:
        """Each branch's share of the waiting rows is its share of the rest."""
        table: dict[str, list[float]] = {"waiting": [], "child": [], "share": []}
        spare = self._limit - self.entries
        for move in moves:
            weights = {child: self[child].node.weight for child in move.children if self[child].entries}
            weights = weights or dict.fromkeys(move.children, 1.0)
            added = self[move.waiting].entries * (len(weights) - 1)
            if added and added > spare:
                weights, added = {max(weights, key=weights.__getitem__): 1.0}, 0
                self._warn_of_limit()
            spare -= added
            total = sum(weights.values())
            table["waiting"] += [move.waiting] * len(weights)
            table["child"] += list(weights)
            table["share"] += [weight / total for weight in weights.values()]
        return self.data.space.engine.constants(table)

    def _warn_of_limit(self) -> None:
        if not self._has_warned:
            warn(
                f"Rows with missing values broke into {self._limit:,} fragments, which is the limit, so at some "
                "deep nodes they took the heaviest branch alone. Set max_depth, or raise min_cases."
            )
        self._has_warned = True


def recount(data: Dataset, tree: Tree) -> Tree:
    """The same splits, with every node's figures taken from all the staged rows."""
    nodes, descent, level = list(tree.nodes), Descent(data, data.rows), {0: 0}
    while True:
        for slot, index in level.items():
            nodes[index] = replace(
                descent[slot].node, split=nodes[index].split, children=nodes[index].children
            )
        splits = [(slot, split) for slot, index in level.items() if (split := nodes[index].split)]
        if not splits:
            descent.close()
            return Tree(tuple(nodes))
        level = {
            slot: child
            for move in descent.step(splits)
            for slot, child in zip(move.children, nodes[level[move.slot]].children, strict=True)
        }
