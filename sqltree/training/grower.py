"""The one grower. It adds a level at a time to any number of trees, and reads only the algorithm's record."""

import heapq
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import count
from typing import NamedTuple

from sqltree.errors import LimitError
from sqltree.limits import MAX_NODES
from sqltree.model import Node, Split, Tree
from sqltree.model.tree import as_leaf, branch_count, impurity_removed
from sqltree.queries.prepare.source import Relation
from sqltree.queries.search.plan import C45_MARGIN
from sqltree.training.dataset import Dataset
from sqltree.training.descent import Descent
from sqltree.training.planning import in_rows
from sqltree.training.pruning.complexity import risk, risk_floor
from sqltree.training.search import SplitFinder
from sqltree.training.totals import Totals

Report = Callable[[int, int | None, str], None]


class _Bud(NamedTuple):
    """A node of the newest level."""

    node: int
    root: int


def grow(data: Dataset, rows: Relation, roots: int, report: Report) -> list[Tree]:
    """A tree for each of the slots of `rows`. The first must hold the most rows."""
    algorithm, descent = data.algorithm, Descent(data, rows, roots)
    if rows is data.rows and not (algorithm.prune or data.refined):  # nothing will count them again
        descent.take_over(data.rows)
    nodes = [descent.node(slot) for slot in range(roots)]
    floors = [risk_floor(algorithm, root, nodes[0]) for root in nodes]
    finder = SplitFinder(data, nodes[0])
    buds = {slot: _Bud(slot, slot) for slot in range(roots)}
    for depth in count() if algorithm.max_depth is None else range(algorithm.max_depth):
        report(depth, algorithm.max_depth, f"Growing level {depth + 1}")
        buds = {
            slot: bud
            for slot, bud in buds.items()
            if _may_split(data, nodes[bud.node], descent[slot], floors[bud.root])
        }
        splits, foresight = finder.find(descent, buds)
        if not splits:
            break
        _check_size(data, len(nodes) // roots, list(splits.values()), roots)
        parents, buds = buds, {}
        for move in descent.step(list(splits.items()), foresight, is_last=depth + 1 == algorithm.max_depth):
            index, root = parents[move.slot]
            children = [descent.node(slot) for slot in move.children]
            enough = algorithm.min_impurity_decrease - sys.float_info.epsilon
            if enough <= 0 or impurity_removed(nodes[index], children) / nodes[root].weight >= enough:
                places = range(len(nodes), len(nodes) + len(children))
                nodes[index] = replace(nodes[index], split=move.split, children=tuple(places))
                nodes += children
                buds |= {slot: _Bud(place, root) for slot, place in zip(move.children, places, strict=True)}
        if algorithm.max_leaf_nodes:
            kept = set().union(*(_best_first(nodes, root, algorithm.max_leaf_nodes) for root in range(roots)))
            buds = {slot: bud for slot, bud in buds.items() if bud.node in kept}
    finder.close()
    descent.close()
    return [Tree.from_nodes(nodes, root) for root in range(roots)]


def _may_split(data: Dataset, node: Node, found: Totals, risk_floor: float) -> bool:
    algorithm = data.algorithm
    margin = C45_MARGIN if algorithm.min_cases else 0.0
    is_mixed = node.weight - max(node.value) > margin if data.classes else found.low < found.high
    least_rows = max(
        in_rows(algorithm.min_samples_split, data), 2 * in_rows(algorithm.min_samples_leaf, data)
    )
    return (
        is_mixed
        and (least_rows == 2 or node.rows >= least_rows)  # two fragments can make less than two rows
        and node.weight >= 2 * algorithm.min_cases - margin
        and risk(node) > risk_floor
    )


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


def _check_size(data: Dataset, size: int, splits: Sequence[Split], roots: int) -> None:
    if size + sum(branch_count(split.test) for split in splits) // roots <= MAX_NODES:
        return
    widest = max((split.test for split in splits), key=branch_count)
    remedy = "Set max_depth"
    if branch_count(widest) > 20:
        name = data.inputs[widest.feature].feature.name
        remedy += f", or leave out {name!r}, which makes {branch_count(widest):,} branches at each split"
    raise LimitError(f"The tree would pass {MAX_NODES:,} nodes, which is the limit. {remedy}.")
