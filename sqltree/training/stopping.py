"""When a node stops splitting. This is where an algorithm's parameters become the grower's limits."""

import heapq
import math
import sys
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from sqltree import terms
from sqltree.algorithms import C45_MARGIN, Algorithm
from sqltree.errors import LimitError
from sqltree.limits import MAX_NODES
from sqltree.model import Node, Split
from sqltree.model.tree import as_leaf, branch_count, impurity_removed
from sqltree.objectives.objective import Objective
from sqltree.objectives.totals import Totals
from sqltree.training.histograms.source import Limits, OpenNode
from sqltree.training.pruning.metrics import metric_of
from sqltree.training.splits.key_splits import is_forced


class TreeRules(NamedTuple):
    """The rules that can differ between the trees of one fit."""

    limits: Limits  # of its root
    min_rows: int  # of a node that splits
    min_risk: float = -math.inf  # a node with no more to lose than this stays a leaf

    @classmethod
    def of(
        cls,
        algorithm: Algorithm,
        rows: int,
        root: Totals,
        min_risk: float = -math.inf,
        least_weight: float = 0.0,
    ) -> "TreeRules":
        """Make the rules for a tree with this root, whose sizes are shares of so many rows."""
        limits = Limits(
            algorithm.min_leaf_rows(rows), max(algorithm.min_weight_fraction_leaf * root.weight, least_weight)
        )
        return cls(limits, algorithm.min_split_rows(rows), min_risk)


@dataclass(frozen=True)
class StoppingRules:
    objective: Objective
    feature_names: Sequence[str]
    trees: Sequence[TreeRules]
    risk: Callable[[Node], float]
    max_depth: int | None
    max_leaves: int | None
    min_weight: float
    margin: float  # weights this close are equal
    min_decrease: float

    @classmethod
    def of(
        cls,
        algorithm: Algorithm,
        objective: Objective,
        feature_names: Sequence[str],
        trees: Sequence[TreeRules],
    ) -> "StoppingRules":
        margin = C45_MARGIN if algorithm.min_cases else 0.0
        return cls(
            objective,
            feature_names,
            trees,
            metric_of(algorithm).risk,
            algorithm.max_depth,
            algorithm.max_leaf_nodes,
            min_weight=2 * algorithm.min_cases - margin,
            margin=margin,
            min_decrease=algorithm.min_impurity_decrease - sys.float_info.epsilon,
        )

    def may_split(self, node: OpenNode, leaf: Node) -> bool:
        limits, min_rows, min_risk = self.trees[node.tree]
        if node.limits.is_forced:
            return leaf.rows >= 2 * limits.min_leaf_rows
        return (
            not self.objective.is_pure(node.totals, self.margin)
            and (min_rows == 2 or leaf.rows >= min_rows)  # two fragments can be less than two rows
            and leaf.weight >= max(self.min_weight, 2 * limits.min_leaf_weight)
            and (min_risk == -math.inf or self.risk(leaf) > min_risk)
        )

    def is_worth_it(self, parent: Node, children: Sequence[Node], root: Node) -> bool:
        return self.min_decrease <= 0 or impurity_removed(parent, children) / root.weight >= self.min_decrease

    def check_size(self, nodes: int, splits: Collection[Split]) -> None:
        """Refuse splits that would take the trees, which have so many nodes together, past the limit."""
        added = sum(branch_count(split.test) for split in splits)
        if (nodes + added) / len(self.trees) <= MAX_NODES:
            return
        widest = max((split.test for split in splits), key=branch_count)
        remedy = f"Set {terms.parameter('max_depth')}"
        if branch_count(widest) > 20:
            name = self.feature_names[widest.feature]
            remedy += f", or leave out {name!r}, which makes {branch_count(widest):,} branches at each split"
        raise LimitError(f"The tree would pass {MAX_NODES:,} nodes, which is the limit. {remedy}.")

    def limit_leaves(self, nodes: list[Node], open_nodes: Sequence[OpenNode]) -> list[OpenNode]:
        """Cut each tree back to its most leaves, and give the nodes that are still open."""
        if not self.max_leaves:
            return list(open_nodes)
        roots = range(len(self.trees))
        reached = set().union(*(_cut_back(nodes, root, self.max_leaves) for root in roots))
        return [node for node in open_nodes if node.place in reached]


def best_first_order(nodes: Sequence[Node], root: int = 0) -> list[int]:
    """List a tree's splits in the order that growing best first would make them. Forced ones come first."""

    def offer(index: int) -> None:
        if children := nodes[index].children:
            removed = impurity_removed(nodes[index], [nodes[child] for child in children])
            heapq.heappush(waiting, (-math.inf if is_forced(nodes[index]) else -removed, index))

    waiting: list[tuple[float, int]] = []
    order = []
    offer(root)
    while waiting:
        order.append(heapq.heappop(waiting)[1])
        for child in nodes[order[-1]].children:
            offer(child)
    return order


def _cut_back(nodes: list[Node], root: int, max_leaves: int) -> set[int]:
    """Keep the splits that growing best first would make, and give the nodes that may yet split.

    A later level can only push more of them out, so nothing that is cut here will be missed.
    """
    order = best_first_order(nodes, root)
    for index in order[max_leaves - 1 :]:
        nodes[index] = as_leaf(nodes[index])
    return {child for index in order[: max_leaves - 2] for child in nodes[index].children}
