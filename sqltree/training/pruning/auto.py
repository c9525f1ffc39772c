"""`prune="auto"`: choosing the leaf size, the tree's size and its shrinkage by cross-validation.

The constants were tuned on the tables of benchmarks/real_tables.py.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from sqltree.algorithms import Algorithm
from sqltree.model import Choice, Tree
from sqltree.model.estimates import bounded, raw_values
from sqltree.training.splits.key_splits import is_forced
from sqltree.training.stopping import best_first_order

Array = NDArray[np.float64]

# The fewest rows in a leaf that are tried, as multiples of the square root of the rows.
LEAF_SIZES = (0.08, 0.5)

# The amounts of shrinkage that are tried, in rows of the mean weight.
SHRINKAGES = np.array([0.0, *(2.5 * 2.0**power for power in range(13))])

MAX_LEAVES = 128

# A tree past READABLE_LEAVES must explain this much more than the best smaller one. Of the rest, the
# smallest is taken that falls no more than CLOSE_SHARE short of the best.
READABLE_LEAVES = 40
LARGER_SHARE = 0.02
CLOSE_SHARE = 0.001

# A tree grows on toward RANKING_LEAVES while that costs less than the error of NOISE_ROWS rows, and less
# than NOISE_SHARE of what it explains.
RANKING_LEAVES = 32
NOISE_ROWS = 10
NOISE_SHARE = 0.15


def capped(algorithm: Algorithm) -> Algorithm:
    """Give the algorithm that grows the trees to choose among."""
    return replace(algorithm, max_leaf_nodes=algorithm.max_leaf_nodes or MAX_LEAVES)


def leaf_rows(algorithm: Algorithm, rows: int) -> list[int]:
    """List the leaf sizes to try. None is below `min_samples_leaf`."""
    return [max(round(size * math.sqrt(rows)), algorithm.min_leaf_rows(rows)) for size in LEAF_SIZES]


def choose(
    algorithm: Algorithm, grown: Sequence[Tree], held_out: Sequence[Tree], signs: Mapping[int, int]
) -> tuple[Tree, Choice]:
    """Pick a subtree and its shrinkage.

    For each leaf size, `grown` has the tree of all rows and then one for each fold. `held_out` has the same
    trees, with the figures of the rows that they did not see.
    """
    size, root = len(grown) // len(LEAF_SIZES), grown[0].nodes[0]
    amounts, most = SHRINKAGES * root.weight / root.rows, max(len(tree.leaves) for tree in grown)
    errors = np.zeros((len(LEAF_SIZES), most, len(amounts)))  # by leaf size, splits and shrinkage
    for place, (tree, seen) in enumerate(zip(grown, held_out, strict=True)):
        if tree.nodes[0].weight and seen.nodes[0].weight:
            errors[place // size] += _errors(algorithm, tree, seen, amounts, signs, most)
    whole = errors[0, 0, 0]
    errors = (errors / whole).round(9) if whole > 0 else np.ones_like(errors)

    orders = [best_first_order(tree.nodes) for tree in grown[::size]]
    forced = [
        max((count for count, index in enumerate(order, 1) if is_forced(tree.nodes[index])), default=0)
        for tree, order in zip(grown[::size], orders, strict=True)
    ]
    for own, count in zip(errors, forced, strict=True):
        own[: count if count == max(forced) else most] = np.inf
    splits = _best_splits(errors.min(axis=(0, 2)), root.rows)
    leaf_size, amount = np.unravel_index(errors[:, splits].argmin(), errors[:, splits].shape)
    tree = grown[leaf_size * size].cut(set(orders[leaf_size][splits:]))
    rows = leaf_rows(algorithm, round(root.rows))[leaf_size]
    return tree, Choice(
        rows, len(tree.leaves), float(amounts[amount]), float(errors[leaf_size, splits, amount])
    )


def _best_splits(errors: Array, rows: float) -> int:
    """Pick a number of splits, given the least error of each as a share of a single leaf's."""
    explained, readable = max(1 - errors.min(), 0.0), errors[:READABLE_LEAVES].min()
    if readable - errors.min() > LARGER_SHARE * explained:
        return int(np.argmax(errors <= errors.min() + LARGER_SHARE / 4 * explained))
    # The error hardly tells low risks apart. With shrinkage, a split too many costs less than one too few.
    noise = min(NOISE_ROWS * readable / rows, NOISE_SHARE * explained)
    close = np.flatnonzero(errors[:RANKING_LEAVES] < readable + noise)
    return int(max([np.argmax(errors <= readable + CLOSE_SHARE * explained), *close]))


def _errors(
    algorithm: Algorithm, tree: Tree, seen: Tree, amounts: Array, signs: Mapping[int, int], most: int
) -> Array:
    """Give a fold's error with the tree's first 0, 1, 2... splits, for each amount of shrinkage."""
    raw = np.array(raw_values(tree))
    values = np.empty((len(raw), len(amounts), raw.shape[1]))
    values[0] = raw[0]
    for child, parent in sorted(tree.parents.items()):
        weight = tree.nodes[parent].weight
        values[child] = values[parent] + np.outer(weight / (weight + amounts), raw[child] - raw[parent])
    for place in range(len(amounts)) if signs else ():
        values[:, place] = bounded(tree, list(map(tuple, values[:, place].tolist())), signs)

    losses, order = _losses(algorithm, seen, values), best_first_order(tree.nodes)
    changes = np.zeros((most, len(amounts)))
    changes[0] = losses[0]
    for count, index in enumerate(order, start=1):
        changes[count] = losses[list(tree.nodes[index].children)].sum(axis=0) - losses[index]
    return changes.cumsum(axis=0)


def _losses(algorithm: Algorithm, seen: Tree, values: Array) -> Array:
    """Give each node's Brier score, squared error or half its Poisson deviance, for each of its values."""
    weights = np.array([[node.weight] for node in seen.nodes])
    observed = np.array(raw_values(seen))[:, None, :]
    within = np.array([[node.impurity] for node in seen.nodes])
    if algorithm.criterion == "poisson":
        values = np.maximum(values, 1e-12)
        apart = observed * np.log(np.maximum(observed, 1e-300) / values) - observed + values
    else:
        apart = (observed - values) ** 2
    if values.shape[2] > 1:
        within = 1 - (observed**2).sum(axis=2)
    losses: Array = weights * (within + apart.sum(axis=2))
    return losses
