"""How large an ensemble's fit will be, and the limit on it."""

import math
from collections.abc import Sequence

from sqltree import terms
from sqltree.algorithms import Algorithm
from sqltree.errors import LimitError
from sqltree.limits import MAX_ENSEMBLE_NODES
from sqltree.model import Tree


def expected_depth(algorithm: Algorithm, rows: int) -> int:
    """Give the number of levels that a tree can have. With no limit, that is a guess."""
    unlimited = 2 * math.ceil(math.log2(rows + 1))
    return min(algorithm.max_depth or unlimited, (algorithm.max_leaf_nodes or rows + 1) - 1)


def check_size(grown: Sequence[Tree], planned: int) -> None:
    """Refuse to go on, if so many trees like those grown so far would pass the limit."""
    nodes = sum(len(tree.nodes) for tree in grown) / len(grown)
    if nodes * planned > MAX_ENSEMBLE_NODES:
        raise LimitError(
            f"{planned:,} trees of {nodes:,.0f} nodes would pass the limit of {MAX_ENSEMBLE_NODES:,} nodes. "
            f"Lower {terms.parameter('n_estimators')} or {terms.parameter('max_depth')}, "
            f"or raise {terms.parameter('min_samples_leaf')}."
        )
