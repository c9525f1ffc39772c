"""Staged rows on their way down one or more trees, a level at a time."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

from sqlglot import exp

from sqltree.errors import warn
from sqltree.model import Node, Split, Tree
from sqltree.queries.prepare.source import Relation
from sqltree.queries.search.routing import spread
from sqltree.queries.search.sums import Measures, Slots, as_rows, summands
from sqltree.sql.build import as_query, column
from sqltree.training import totals
from sqltree.training.dataset import Dataset
from sqltree.training.routing import Move, leaves_waiting, plan_moves, route
from sqltree.training.scratch import Scratch
from sqltree.training.totals import MIN_COVER, Scale, Totals

# Rows with missing values may break into fragments until there are this many times as many, or this many.
MAX_FRAGMENT_RATIO = 3
MIN_FRAGMENT_LIMIT = 2_000_000

# Rewriting every row costs about as much as sending it through this many levels again.
MAX_UNSTORED_LEVELS = 3


@dataclass(frozen=True)
class Foresight:
    """What a search knows of its two-way splits, by their slots, before any row has moved."""

    implied: Mapping[int, int] = field(default_factory=dict)  # the branch whose rows need not be counted
    firsts: Mapping[int, Totals] = field(default_factory=dict)  # of each first branch, or else of none

    def totals(self, moves: Sequence[Move], parents: Mapping[int, Totals]) -> dict[int, Totals]:
        found: dict[int, Totals] = {}
        for slot, _, (first, second) in moves:
            found |= {first: self.firsts[slot], second: parents[slot] - self.firsts[slot]}
        return found


_BLIND = Foresight()


class Descent:
    """`rows` has a `slot` for each node of the present level.

    The totals of an `implied` slot are its parent's less its sibling's. While there are such slots, only the
    others' rows are stored, as `summands`, and `rows` is a query that routes the last stored level again.
    """

    def __init__(self, data: Dataset, rows: Relation, roots: int = 1, *, room: int = 0) -> None:
        """`room` is for rows that several splits of one slot will copy."""
        self.data = data
        self.rows = rows
        self.summands: exp.Table | None = None
        self.implied: dict[int, Move] = {}
        self._measures = Measures(data.classes, magnifier=data.magnifier)
        self._unstored_levels = 0
        self._stored, self._beside = Scratch(data.space), Scratch(data.space)
        self._limit = max(MAX_FRAGMENT_RATIO * (data.target.rows + room), MIN_FRAGMENT_LIMIT)
        self._has_warned = False
        self._nothing = totals.nothing(data)
        self._empty_node = totals.as_node(data, self._nothing)
        scale = Scale.covering(data.target.low, data.target.high)
        self._totals = totals.add_up(data, rows, dict.fromkeys(range(roots), scale))

    def __getitem__(self, slot: int) -> Totals:
        return self._totals.get(slot, self._nothing)

    def node(self, slot: int) -> Node:
        return totals.as_node(self.data, self[slot]) if slot in self._totals else self._empty_node

    @property
    def entries(self) -> int:
        return sum(found.entries for found in self._totals.values())

    def slots(self, wanted: Collection[int]) -> Slots:
        return Slots(totals.scale_table(self.data, {slot: self[slot].scale for slot in wanted}), max(wanted))

    def step(
        self, splits: Sequence[tuple[int, Split]], foresight: Foresight = _BLIND, *, is_last: bool = False
    ) -> list[Move]:
        """Move the rows of these slots to their children, and let go of all other rows."""
        moves, parents = plan_moves(self.data, splits), self._totals
        scales = {child: self[move.slot].scale for move in moves for child in move.children}
        self.implied = {
            m.children[foresight.implied[m.slot]]: m for m in moves if m.slot in foresight.implied
        }
        counted = {slot: scale for slot, scale in scales.items() if slot not in self.implied}
        self._beside.clear()
        self.summands = None
        if foresight.firsts:
            self._totals = foresight.totals(moves, parents)
            if not is_last:
                self._route(moves, may_store=True)
                self.summands = self._beside.add(self._summands(counted), "part") if self.implied else None
        elif self.implied:
            self._route(moves, may_store=not is_last)
            self._add_up_others(counted, is_last)
            self._subtract(parents)
        else:
            self._move_all(moves, scales, is_last)
        return moves

    def take_over(self, staged: exp.Table) -> None:
        """Drop this table too, as soon as its rows have moved to another."""
        self._stored.adopt(staged)

    def close(self) -> None:
        self._stored.clear()
        self._beside.clear()

    def _route(self, moves: Sequence[Move], *, may_store: bool) -> None:
        self.rows = self.data.space.engine.reusable(route(self.data, self.rows, moves))
        self._unstored_levels += 1
        is_lazy = self.implied and self._unstored_levels <= MAX_UNSTORED_LEVELS and not self.data.refined
        if may_store and not is_lazy:
            self._store(self.rows)

    def _move_all(self, moves: Sequence[Move], scales: Mapping[int, Scale], is_last: bool) -> None:
        """Rows that wait for a missing value are spread once the others have shown each branch's share."""
        spreading = [move for move in moves if leaves_waiting(self.data, move.split)]
        self._route(moves, may_store=not (is_last or spreading))
        self._totals = totals.add_up(self.data, self.rows, scales)
        if waiting := [move for move in spreading if self[move.waiting].entries]:
            self._store(spread(self.rows, self.data.layout, self._shares(waiting)))
            self._totals = totals.add_up(self.data, self.rows, scales)
        elif spreading and not is_last:
            self._store(self.rows)

    def _store(self, rows: Relation) -> None:
        self.rows = self._stored.replace(as_query(rows), "rows")
        self._unstored_levels = 0

    def _summands(self, scales: Mapping[int, Scale]) -> exp.Query:
        data = self.data
        slots = Slots(totals.scale_table(data, scales), max(scales))
        kept = [*data.layout.bin_columns, *([] if data.classes else [column("y")])]
        return summands(self.rows, data.layout, self._measures, slots, kept)

    def _add_up_others(self, scales: Mapping[int, Scale], is_last: bool) -> None:
        data, part = self.data, self._summands(scales)
        stored = None if is_last else self._beside.add(part, "part")
        self._totals = totals.add_up(data, as_rows(stored or part, data.layout, self._measures), scales)
        if data.classes or all(found.scale == scales[slot] for slot, found in self._totals.items()):
            self.summands = stored

    def _subtract(self, parents: Mapping[int, Totals]) -> None:
        unsure = {}
        for slot, move in self.implied.items():
            parent, sibling = parents[move.slot], self[move.sibling(slot)]
            self._totals[slot] = rest = parent - sibling
            # Targets that hardly vary may be all equal, or need their own scale. Only their rows can tell.
            if not self.data.classes and (sibling.scale != parent.scale or rest.variance < MIN_COVER**2 / 16):
                unsure[slot] = parent.scale
        if unsure:
            self._totals |= totals.add_up(self.data, self.rows, unsure)
            self.implied = {slot: move for slot, move in self.implied.items() if slot not in unsure}
            self.summands = None

    def _shares(self, moves: Sequence[Move]) -> exp.Query:
        """Each branch's share of the waiting rows is its share of the rest."""
        shares, spare = [], self._limit - self.entries
        for move in moves:
            weights = {child: self[child].weight for child in move.children if self[child].entries}
            weights = weights or dict.fromkeys(move.children, 1.0)
            added = self[move.waiting].entries * (len(weights) - 1)
            if added and added > spare:
                weights, added = {max(weights, key=weights.__getitem__): 1.0}, 0
                self._warn_of_limit()
            spare -= added
            total = sum(weights.values())
            shares += [(move.waiting, child, weight / total) for child, weight in weights.items()]
        return self.data.constants("waiting child share", shares)

    def _warn_of_limit(self) -> None:
        if not self._has_warned:
            warn(
                f"Rows with missing values broke into {self._limit:,.0f} fragments, which is the limit, so "
                "at some deep nodes they took the heaviest branch alone. Set max_depth, or raise min_cases."
            )
        self._has_warned = True


def recount(data: Dataset, tree: Tree) -> Tree:
    """The same splits, with every node's figures taken from all the staged rows."""
    nodes, descent, level = list(tree.nodes), Descent(data, data.rows), {0: 0}
    while True:
        for slot, index in level.items():
            nodes[index] = replace(
                descent.node(slot), split=nodes[index].split, children=nodes[index].children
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
