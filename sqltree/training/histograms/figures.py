"""Giving a grown tree's nodes the figures of other rows than those that it was grown on."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

from sqltree.errors import SourceChangedError
from sqltree.model import Node, Tree
from sqltree.objectives.objective import Objective
from sqltree.objectives.totals import Totals
from sqltree.training.histograms.descent import Descent, add_up_nodes
from sqltree.training.histograms.recounted_rows import RecountedRows
from sqltree.training.histograms.routing import leaves_rows_waiting
from sqltree.training.histograms.rows import RoutedRows


def recount(trees: Sequence[Tree], rows: RoutedRows, objective: Objective) -> list[Tree]:
    """Give the same splits, with every node's figures taken from the rows in its root, a level at a time."""
    nodes, descent = [list(tree.nodes) for tree in trees], Descent(rows, objective, len(trees))
    level = {root: (own, 0) for root, own in enumerate(nodes)}
    while True:
        for number, (own, index) in level.items():
            own[index] = _with_figures(own[index], objective, descent[number])
        splits = [(number, split) for number, (own, index) in level.items() if (split := own[index].split)]
        if not splits:
            rows.close()
            return [Tree(tuple(own)) for own in nodes]
        parents, level = level, {}
        for move in descent.step(splits):
            own, index = parents[move.node]
            level |= {
                number: (own, child) for number, child in zip(move.children, own[index].children, strict=True)
            }


def recount_at_leaves(tree: Tree, rows: RecountedRows, objective: Objective) -> Tree:
    """Do the same in one pass, by adding the leaves up, unless rows are spread on the way."""
    if any(node.split and leaves_rows_waiting(node.split, rows.layout.keys) for node in tree.nodes):
        return recount([tree], rows, objective)[0]
    rows.route_to_leaves(tree)
    totals = add_up_nodes(rows, objective, dict.fromkeys(tree.leaves, objective.no_rows))
    for index, node in reversed(list(enumerate(tree.nodes))):
        if parts := [totals[child] for child in node.children if child in totals]:
            totals[index] = reduce(Totals.plus, parts)
    if totals.get(0, objective.no_rows).rows != objective.fixed_point.rows:
        raise SourceChangedError
    return Tree(
        tuple(_with_figures(x, objective, totals.get(i, objective.no_rows)) for i, x in enumerate(tree.nodes))
    )


def _with_figures(node: Node, objective: Objective, totals: Totals) -> Node:
    return replace(objective.node(totals), split=node.split, children=node.children)
