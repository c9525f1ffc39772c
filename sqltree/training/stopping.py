"""When a node stops splitting. This is where an algorithm's parameters become the grower's limits."""

import heapq
import sys
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from sqltree import terms
from sqltree.algorithms import C45_MARGIN, Algorithm
from sqltree.errors import LimitError
from sqltree.limits import MAX_NODES
from sqltree.model import Node, Split
from sqltree.model.tree import as_leaf, branch_count, impurity_removed
from sqltree.objectives.objective import Objective
from sqltree.objectives.totals import Totals
from sqltree.training.histograms.source import OpenNode
from sqltree.training.pruning.complexity import risk, risk_floor


@dataclass(frozen=True)
class StoppingRules:
    objective: Objective
    feature_names: Sequence[str]
    max_depth: int | None
    max_leaves: int | None
    min_rows: int  # of a node that splits
    min_weight: float
    margin: float  # weights this close are equal
    min_risks: Sequence[float]  # for each tree: a node with no more to lose than this stays a leaf
    min_decrease: float

    @classmethod
    def of(
        cls,
        algorithm: Algorithm,
        objective: Objective,
        feature_names: Sequence[str],
        rows: int,
        roots: Sequence[Totals],
    ) -> "StoppingRules":
        """Make the rules for trees with these roots, of which the first holds all the rows."""
        margin, nodes = C45_MARGIN if algorithm.min_cases else 0.0, list(map(objective.node, roots))
        return cls(
            objective,
            feature_names,
            algorithm.max_depth,
            algorithm.max_leaf_nodes,
            min_rows=algorithm.min_split_rows(rows),
            min_weight=2 * algorithm.min_cases - margin,
            margin=margin,
            min_risks=[risk_floor(algorithm, node, nodes[0]) for node in nodes],
            min_decrease=algorithm.min_impurity_decrease - sys.float_info.epsilon,
        )

    def may_split(self, node: OpenNode, leaf: Node) -> bool:
        return (
            not self.objective.is_pure(node.totals, self.margin)
            and (self.min_rows == 2 or leaf.rows >= self.min_rows)  # two fragments can be less than two rows
            and leaf.weight >= self.min_weight
            and risk(leaf) > self.min_risks[node.tree]
        )

    def is_worth_it(self, parent: Node, children: Sequence[Node], root: Node) -> bool:
        return self.min_decrease <= 0 or impurity_removed(parent, children) / root.weight >= self.min_decrease

    def check_size(self, nodes: int, splits: Collection[Split]) -> None:
        """Refuse splits that would take the trees, which have so many nodes together, past the limit."""
        added = sum(branch_count(split.test) for split in splits)
        if (nodes + added) / len(self.min_risks) <= MAX_NODES:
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
        roots = range(len(self.min_risks))
        reached = set().union(*(_best_first(nodes, root, self.max_leaves) for root in roots))
        return [node for node in open_nodes if node.place in reached]


def _best_first(nodes: list[Node], root: int, max_leaves: int) -> set[int]:
    """Cut back to the splits that growing best first would make, and give the nodes that may yet split.

    A later level can only push more of them out, so nothing that is cut here will be missed.
    """

    def offer(index: int) -> None:
        if children := nodes[index].children:
            removed = impurity_removed(nodes[index], [nodes[child] for child in children])
            heapq.heappush(waiting, (-removed, index))

    waiting: list[tuple[float, int]] = []
    reached: set[int] = set()
    offer(root)
    for leaves in range(2, max_leaves + 1):
        if not waiting:
            break
        for child in nodes[heapq.heappop(waiting)[1]].children:
            offer(child)
            if leaves < max_leaves:
                reached.add(child)
    for _, index in waiting:
        nodes[index] = as_leaf(nodes[index])
    return reached
