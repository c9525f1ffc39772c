"""What a fit's searches have in common, worked out once from the algorithm and the staged table."""

import math

from sqlglot import exp

from sqltree.model import Node
from sqltree.queries.search.plan import DOUBLE_BITS, MAX_EXHAUSTIVE_LEVELS, Search, gray_subset
from sqltree.queries.search.sums import Measures
from sqltree.training.dataset import AUTO_BINS, Dataset

MAX_CLASS_ORDERS = 10

# C4.5 cuts only between values this far apart.
C45_SPACING = 1e-5

# C4.5 leaves a feature out of its average gain if it has this many levels for each row.
C45_MANY_VALUED = 0.3


def plan_search(data: Dataset, root: Node) -> Search:
    algorithm = data.algorithm
    known = {index: each for index, each in enumerate(data.inputs) if each.known}
    level_counts = {index: len(each.levels) for index, each in known.items() if each.feature.categorical}
    min_leaf = in_rows(algorithm.min_samples_leaf, data)
    many_valued = [index for index, count in level_counts.items() if count >= C45_MANY_VALUED * root.weight]
    by_subset = algorithm.categorical_split == "subset"
    most_levels = max(data.max_bins, AUTO_BINS) if data.max_bins and by_subset else math.inf
    # In a column of tiny numbers, C4.5's spacing would leave no cut at all.
    spaced = [
        index
        for index, each in known.items()
        if algorithm.thresholds == "observed"
        and not (each.has_whole_keys or data.is_binned(index))
        and each.high - each.low >= 100 * C45_SPACING
    ]
    sums_are_counts = data.classes and data.target.weights is None and data.unit == 1
    return Search(
        algorithm,
        Measures(
            data.classes,
            counts_rows=min_leaf > 1 and data.target.weights is not None,
            magnifier=data.magnifier,
        ),
        ordered=tuple(index for index in known if index not in level_counts),
        level_counts=level_counts,
        has_gaps=any(each.has_gaps for each in known.values()),
        unit=data.unit,
        min_leaf=min_leaf,
        heavy_classes=tuple(sorted(range(data.classes), key=lambda k: -root.value[k])[:MAX_CLASS_ORDERS]),
        subsets=_subsets(data, max(level_counts.values(), default=0))
        if by_subset and data.classes > 2
        else None,
        min_spacings=dict.fromkeys(spaced, C45_SPACING),
        many_valued=tuple(many_valued) if len(many_valued) < len(data.inputs) else (),
        discounted=tuple(index for index, count in level_counts.items() if count > most_levels),
        count_bits=data.target.rows.bit_length() if sums_are_counts else DOUBLE_BITS,
        gives_totals=bool(data.classes) and algorithm.missing == "learn" and not data.layout.has_weight,
    )


def in_rows(size: float, data: Dataset) -> int:
    """A number of rows, which the user may have given as a share of them all."""
    return size if isinstance(size, int) else math.ceil(size * data.target.rows)


def _subsets(data: Dataset, most_levels: int) -> exp.Table | None:
    members = [
        (levels, position, place)
        for levels in range(2, min(most_levels, MAX_EXHAUSTIVE_LEVELS) + 1)
        for position in range(1, 2 ** (levels - 1))
        for place in gray_subset(position, levels)
    ]
    return data.space.store(data.constants("levels position place", members), "subsets") if members else None
