"""Keeping only the splits that help on rows that the tree was not grown on."""

from collections.abc import Sequence
from dataclasses import replace

from sqltree.model import Tree
from sqltree.objectives.objective import Objective
from sqltree.training.histograms.descent import Descent
from sqltree.training.histograms.rows import StoredRows
from sqltree.training.pruning.losses import Loss


def reduce_error(tree: Tree, losses: Sequence[Loss]) -> Tree:
    """Prune from the leaves up. A subtree stays if it does better than its root would as a leaf."""
    least, cut = [loss.total for loss in losses], set()
    for index, node in reversed(list(enumerate(tree.nodes))):
        as_tree = losses[index].stopped + sum(least[child] for child in node.children)
        if node.children and _is_better(as_tree, least[index]):
            least[index] = as_tree
        else:
            cut.add(index)
    return tree.cut(cut)


def stop_early(tree: Tree, losses: Sequence[Loss]) -> Tree:
    """Prune from the root down. A split stays if its children, as leaves, do better than their parent."""
    return tree.cut(
        {
            index
            for index, (node, loss) in enumerate(zip(tree.nodes, losses, strict=True))
            if not _is_better(loss.stopped + sum(losses[child].total for child in node.children), loss.total)
        }
    )


def recount(tree: Tree, rows: StoredRows, objective: Objective) -> Tree:
    """Give the same splits, with every node's figures taken from these rows."""
    nodes, descent, level = list(tree.nodes), Descent(rows, objective), {0: 0}
    while True:
        for number, index in level.items():
            own = nodes[index]
            nodes[index] = replace(objective.node(descent[number]), split=own.split, children=own.children)
        splits = [(number, split) for number, index in level.items() if (split := nodes[index].split)]
        if not splits:
            rows.close()
            return Tree(tuple(nodes))
        level = {
            number: child
            for move in descent.step(splits)
            for number, child in zip(move.children, nodes[level[move.node]].children, strict=True)
        }


def _is_better(loss: float, than: float) -> bool:
    return loss < than * (1 - 1e-12)
