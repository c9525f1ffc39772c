"""Histogram subtraction: the larger child is not counted, but is its parent less its sibling."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from sqlglot import exp

from sqltree.engines.base import Workspace, by_column
from sqltree.engines.scratch import Scratch
from sqltree.errors import SourceChangedError
from sqltree.objectives.objective import Objective
from sqltree.objectives.totals import Totals
from sqltree.queries.histograms.histogram import HistogramFormat, histograms, with_subtracted
from sqltree.sql.build import Relation
from sqltree.training.histograms.descent import AddUp
from sqltree.training.histograms.routing import Move

# Gives the local DuckDB the counts of these nodes.
Count = Callable[[Mapping[int, Totals]], Relation]


def heavier_children(
    moves: Sequence[Move], parents: Mapping[int, Totals], objective: Objective, min_rows: float
) -> dict[int, int]:
    """Pick the children whose rows need not be read, each with its sibling. `parents` is by child."""
    heirs = {}
    for move in moves:
        parent = parents[move.children[0]]
        if move.weights and parent.stored_rows >= 2 * min_rows and objective.can_subtract(parent):
            lighter, heavier = move.children[:: 1 if move.weights[0] <= move.weights[1] else -1]
            heirs[heavier] = lighter
    return heirs


def totals_by_subtraction(
    heirs: Mapping[int, int], parents: Mapping[int, Totals], objective: Objective, add_up: AddUp, check: AddUp
) -> dict[int, Totals]:
    """Add up the children but for the heirs, and subtract for those. `check` adds up an heir in doubt."""
    found = add_up({node: parent for node, parent in parents.items() if node not in heirs})
    rest = {heir: parents[heir].minus(found.get(other, objective.no_rows)) for heir, other in heirs.items()}
    if any(totals.weight <= 0 for totals in rest.values()):
        raise SourceChangedError
    unsure = {heir: parents[heir] for heir, totals in rest.items() if not objective.is_sure(totals)}
    return found | rest | (check(unsure) if unsure else {})


class _Family(NamedTuple):
    parent: int
    sibling: int
    siblings_totals: Totals


class LevelHistograms:
    """Makes each level's histograms in the local DuckDB, and keeps them for the next to subtract from."""

    def __init__(
        self,
        local: Workspace,
        form: HistogramFormat,
        min_subtracted_rows: float,
        *,
        are_bins_whole: bool = False,
    ) -> None:
        self._are_bins_whole = are_bins_whole
        self._local = local
        self._form = form
        self._min_rows = min_subtracted_rows
        self._scratch = Scratch(local)
        self._kept: exp.Table | None = None
        self._heirs: dict[int, _Family] = {}

    def make(self, nodes: Mapping[int, Totals], count: Count, *, keep: bool) -> Relation:
        """Make these nodes' histograms. Unless they are kept, they are a query to be read once."""
        heirs = {node: family for node, family in self._heirs.items() if node in nodes}
        self._heirs = {}
        own = {node: totals for node, totals in nodes.items() if node not in heirs}
        siblings = {family.sibling: family.siblings_totals for family in heirs.values()}
        result = histograms(self._form, count(own | siblings), are_bins_whole=self._are_bins_whole)
        if heirs and self._kept:
            constants = self._local.engine.constants
            families = by_column("node parent sibling", [(node, *x[:2]) for node, x in heirs.items()])
            wanted = constants({"node": list(own)}) if own else None
            result = with_subtracted(self._form, result, wanted, self._kept, constants(families))
        elif not keep:
            self.close()
            return result
        self._kept = self._scratch.replace(result, "histograms", "Sum the rows by node, feature and bin.")
        return self._kept

    def note_split(
        self, node: int, totals: Totals, children: Mapping[int, Totals], heir: int | None = None
    ) -> None:
        """Note that one of two children, by default the larger, can be had by exact subtraction."""
        if self._kept and len(children) == 2 and totals.stored_rows >= 2 * self._min_rows:
            (sibling, smaller), (heir, larger) = sorted(
                children.items(), key=lambda x: (x[0] == heir, x[1].stored_rows)
            )
            # Fragments are rounded, and a child may have a scale of its own.
            if smaller.scale == larger.scale == totals.scale and smaller.plus(larger).sums == totals.sums:
                self._heirs[heir] = _Family(node, sibling, smaller)

    def close(self) -> None:
        self._scratch.clear()
        self._kept = None
