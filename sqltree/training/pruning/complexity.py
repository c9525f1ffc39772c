"""rpart's complexity: `cp`, the table of nested subtrees, and their cross-validated error."""

import math
from bisect import bisect_left
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from typing import NamedTuple

from sqltree.algorithms import Algorithm
from sqltree.model import Node, PruningStep, Tree
from sqltree.training.pruning.losses import Loss
from sqltree.training.pruning.metrics import Metric, metric_of
from sqltree.training.pruning.stackless import Recursive, evaluate
from sqltree.training.splits.key_splits import OrientedSplit


def risk_floor(algorithm: Algorithm, root: Node, full_root: Node) -> float:
    """Give the risk that a split must save, in a tree on all the rows or on a share of them."""
    if algorithm.cp is None:
        return 0.0 if algorithm.cross_validates else -math.inf
    return algorithm.cp * metric_of(algorithm).risk(full_root) * (root.weight / (full_root.weight or 1))


class _Kept(NamedTuple):
    risk: float
    splits: int
    complexity: float


@dataclass(frozen=True)
class Nested:
    """A tree, and for each split that saves more than `floor`, the price of a leaf at which it goes."""

    tree: Tree
    risks: Sequence[float]  # of each node
    floor: float
    complexities: Mapping[int, float]

    @classmethod
    def of(cls, tree: Tree, metric: Metric, floor: float) -> "Nested":
        settled: dict[int, float] = {}
        risks = list(map(metric.risk, tree.nodes))
        evaluate(_settle(tree.nodes, risks, 0, risks[0], floor, settled))
        capped: dict[int, float] = {}
        for index in sorted(settled):
            if not index or tree.parents[index] in capped:
                capped[index] = min(settled[index], capped[tree.parents[index]] if index else math.inf)
        return cls(tree, risks, floor, capped)

    @property
    def prices(self) -> list[float]:
        return [*sorted(set(self.complexities.values()), reverse=True), self.floor]

    def at(self, price: float) -> Tree:
        return self.tree.cut(
            {i for i in range(len(self.tree.nodes)) if self.complexities.get(i, price) <= price}
        )

    def totals(self, prices: Sequence[float], amount: Callable[[int], float]) -> list[float]:
        """Sum an amount over the leaves of the subtree that is left at each price."""
        splits = sorted(self.complexities, key=lambda index: -self.complexities[index])
        changes = [sum(map(amount, self.tree.nodes[index].children)) - amount(index) for index in splits]
        running = list(accumulate(changes, initial=amount(0)))
        return [running[bisect_left(splits, -price, key=lambda i: -self.complexities[i])] for price in prices]

    def table(self) -> list[PruningStep]:
        prices, whole = self.prices, self.risks[0] or 1.0
        sizes, risks = self.totals(prices, lambda _: 1), self.totals(prices, self.risks.__getitem__)
        return [
            PruningStep(price / whole, int(leaves), max(error, 0.0) / whole)
            for price, leaves, error in zip(prices, sizes, risks, strict=True)
        ]


def _settle(
    nodes: Sequence[Node],
    risks: Sequence[float],
    index: int,
    ceiling: float,
    floor: float,
    settled: dict[int, float],
) -> Recursive[_Kept]:
    """Find a subtree's complexities, at most `ceiling`, in rpart's one pass. It is near to weakest links."""
    node, own = nodes[index], risks[index]
    if not isinstance(node.split, OrientedSplit) or min(own, ceiling) <= floor:
        return _Kept(own, 0, floor)
    left, right = node.children[node.split.left], node.children[1 - node.split.left]
    kept = {left: (yield _settle(nodes, risks, left, min(own, ceiling) - floor, floor, settled))}
    hoped = max((own - kept[left].risk) / (kept[left].splits + 1), own - risks[left])
    kept[right] = yield _settle(nodes, risks, right, min(ceiling, hoped) - floor, floor, settled)

    def retained() -> _Kept:
        left_over, splits = kept[left].risk + kept[right].risk, kept[left].splits + kept[right].splits + 1
        return _Kept(left_over, splits, (own - left_over) / splits)

    for child in sorted((right, left), key=lambda child: kept[child].complexity):
        if retained().complexity <= kept[child].complexity:
            break
        kept[child] = _Kept(risks[child], 0, floor)
    if retained().complexity <= floor:
        return _Kept(own, 0, floor)
    settled[index] = retained().complexity
    return retained()


def prune_by_complexity(
    algorithm: Algorithm, tree: Tree, fold_trees: Sequence[Tree], fold_losses: Sequence[Sequence[Loss]]
) -> tuple[Tree, list[PruningStep]]:
    """Prune at `cp`, or where the folds' trees do best, and give the table of the subtrees too."""
    metric, root = metric_of(algorithm), tree.nodes[0]
    full, *folds = (
        Nested.of(x, metric, risk_floor(algorithm, x.nodes[0], root)) for x in (tree, *fold_trees)
    )
    if not folds:
        return full.at(full.floor), full.table()
    table = cross_validated(full, list(zip(folds, fold_losses, strict=True)))
    return full.at(full.prices[chosen_row(table, within_one_se=algorithm.prune == "cv_1se")]), table


def cross_validated(full: Nested, folds: Sequence[tuple[Nested, Sequence[Loss]]]) -> list[PruningStep]:
    """Try each row of the table on the folds, at the geometric mean of its price and the one before."""
    prices, root = full.prices, full.tree.nodes[0]
    tried = [10 * prices[0], *(math.sqrt(max(high * low, 0.0)) for high, low in pairwise(prices))]
    sums, squares = [0.0] * len(tried), [0.0] * len(tried)
    for fold, losses in folds:
        scaled = [price * (fold.tree.nodes[0].weight / root.weight) for price in tried]
        for running, amounts in ((sums, [x.total for x in losses]), (squares, [x.squares for x in losses])):
            running[:] = map(sum, zip(running, fold.totals(scaled, amounts.__getitem__), strict=True))
    whole = full.risks[0] or 1.0
    return [
        replace(
            step,
            cv_error=total / whole,
            cv_std=math.sqrt(max(square - total * total / root.weight, 0)) / whole,
        )
        for step, total, square in zip(full.table(), sums, squares, strict=True)
    ]


def chosen_row(table: Sequence[PruningStep], *, within_one_se: bool) -> int:
    """Find the smallest tree whose cross-validated error is the least, or within a standard error of it."""
    errors = [step.cv_error or 0.0 for step in table]
    best = errors.index(min(errors))
    allowed = errors[best] * (1 + 1e-12) + within_one_se * (table[best].cv_std or 0.0)
    return next(row for row, error in enumerate(errors) if error <= max(allowed, errors[best]))
