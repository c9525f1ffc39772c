"""Keeping only the splits that help on rows that the tree was not grown on."""

from collections.abc import Sequence

from sqltree.model import Tree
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


def _is_better(loss: float, than: float) -> bool:
    return loss < than * (1 - 1e-12)
