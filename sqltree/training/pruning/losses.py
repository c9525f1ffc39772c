"""What each node's own answer would cost on rows that the tree was not grown on, counted in the engine."""

from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from typing import NamedTuple

from sqlglot import exp

from sqltree.engines.base import Workspace, by_column
from sqltree.model import Model, Split, Tree
from sqltree.queries import scoring
from sqltree.queries.prepare.source import Relation
from sqltree.queries.search import totals
from sqltree.sql.build import Expr, column, named
from sqltree.training.dataset import Dataset
from sqltree.training.routing import plan_moves, route
from sqltree.training.target import Target, headroom
from sqltree.training.totals import Scale, exact_sum


class Loss(NamedTuple):
    """Over a node's rows: the weighted sum of the losses, and of their squares."""

    total: float = 0.0
    squares: float = 0.0
    stopped: float = 0.0  # the part of `total` from rows that go no further down


class _Meter(NamedTuple):
    """Measures losses on rows of this target, whose weights are stored in this unit."""

    space: Workspace
    target: Target
    weight: Expr
    unit: float
    span: float  # no error is greater

    def measure(self, rows: Relation, probes: Sequence[tuple[int, int, float]]) -> dict[int, Loss]:
        """Each probe is a number to report under, a slot, and the answer given to that slot's rows."""
        table = self.space.engine.constants(by_column("probe slot answer", probes))
        magnifier, finer = headroom(self.target.total_bound * self.unit), headroom(self.target.rows)
        inverse_span = None if self.target.classes else 1 / self.span
        wanted = totals.losses(rows, self.weight, table, inverse_span, magnifier, finer)
        worst, divisor = (
            1.0 if self.target.classes else self.span * self.span,
            Fraction(magnifier * self.unit),
        )
        return {
            probe: Loss(
                float(exact_sum(first, first_rest, finer) / divisor) * worst,
                float(exact_sum(second, second_rest, finer) / divisor) * worst * worst,
            )
            for probe, first, first_rest, second, second_rest in self.space.fetch(wanted)
        }


def held_out_losses(data: Dataset, rows: Relation, trees: Sequence[Tree]) -> list[list[Loss]]:
    """A loss for each node of each tree. Staged `rows` start in the slot of their tree's position."""
    span = Scale.covering(data.target.low, data.target.high).span
    meter = _Meter(data.space, data.target, data.layout.weight, data.unit, span)
    losses = [[Loss()] * len(tree.nodes) for tree in trees]
    level = {slot: (slot, 0) for slot, tree in enumerate(trees) if tree.nodes[0].weight}
    stored: exp.Table | None = None
    while level:
        found = meter.measure(
            rows, [(slot, slot, _answer(data.target, trees[t], index)) for slot, (t, index) in level.items()]
        )
        splits = []
        for slot in sorted(found):
            t, index = level[slot]
            losses[t][index] = found[slot]
            if split := _to_one_branch(trees[t], index):
                splits.append((slot, split))
        moves, parents, level = plan_moves(data, splits), level, {}
        for move in moves:
            t, index = parents[move.slot]
            children = trees[t].nodes[index].children
            level |= {slot: (t, child) for slot, child in zip(move.children, children, strict=True)}
        before, stored = stored, data.space.store(route(data, rows, moves), "held") if moves else None
        rows = stored or rows
        if before:
            data.space.drop(before)
    return losses


def validation_losses(space: Workspace, target: Target, model: Model) -> list[Loss]:
    """A loss for each node, on another table. Its rows find their leaves by the exported SQL."""
    tree, unit = model.tree, target.weight_unit(divisible=False)
    leaf = scoring.leaf(model, space.engine.dialect, "s")
    rows = target.source.select(
        [named(leaf, "slot"), named(target.outcome, "y"), named(target.stored_weight(unit), "w")]
    )
    probes, size = [], len(tree.nodes)
    for end in scoring.end_nodes(model):
        probes.append((size + end, end, _answer(target, tree, end)))
        above = end
        while above >= 0:
            probes.append((above, end, _answer(target, tree, above)))
            above = tree.parents.get(above, -1)
    reach = [target.low, target.high, *(answer for _, _, answer in probes)]
    meter = _Meter(space, target, column("w"), unit, Scale.covering(min(reach), max(reach)).span)
    found = meter.measure(rows, probes)
    return [found.get(i, Loss())._replace(stopped=found.get(size + i, Loss()).total) for i in range(size)]


def _answer(target: Target, tree: Tree, index: int) -> float:
    return tree.labels[index] if target.classes else tree.nodes[index].value[0]


def _to_one_branch(tree: Tree, index: int) -> Split | None:
    """As in `apply`, a row that could go down every branch takes the heaviest."""
    split = tree.nodes[index].split
    return (
        replace(split, missing=tree.heaviest_branch(index)) if split and split.missing == "spread" else split
    )
