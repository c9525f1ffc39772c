"""What a fit's searches have in common, worked out once from the algorithm and the features."""

import math
from dataclasses import replace

from sqltree.algorithms import Algorithm
from sqltree.engines.tuning import Tuning
from sqltree.objectives.totals import Totals
from sqltree.queries.histograms.histogram import HistogramFormat
from sqltree.queries.search.candidates import C45_SPACING
from sqltree.queries.search.plan import MAX_EXHAUSTIVE_LEVELS, Search
from sqltree.training.prepare.encoding import AUTO_BINS, Encoding

MAX_CLASS_ORDERS = 10

# C4.5 leaves a feature out of its average gain if it has this many levels for each row.
C45_MANY_VALUED = 0.3


def plan_search(
    algorithm: Algorithm, encoding: Encoding, form: HistogramFormat, rows: int, tuning: Tuning
) -> Search:
    known = {index: each for index, each in enumerate(encoding.features) if each.known}
    levels = {index: len(each.levels) for index, each in known.items() if each.feature.categorical}
    has_gaps = any(each.has_gaps for each in encoding.features)
    by_subset = algorithm.categorical_split == "subset"
    most_levels = max(encoding.max_bins, AUTO_BINS) if encoding.max_bins and by_subset else math.inf
    fixed_point = form.objective.fixed_point
    are_counts = bool(form.objective.labels) and fixed_point.unit == 1 and not fixed_point.is_weighted
    is_large = rows * len(known) >= tuning.min_stored_values
    search = Search(
        form,
        ordered=tuple(index for index in known if index not in levels),
        categorical=tuple(levels),
        categorical_split=algorithm.categorical_split,
        has_gaps=has_gaps,
        learns_missing=algorithm.missing == "learn" and any(each.has_gaps for each in known.values()),
        min_leaf=algorithm.min_leaf_rows(rows),
        min_gain=algorithm.min_gain,
        discounted=tuple(index for index, count in levels.items() if count > most_levels),
        gives_classes=algorithm.missing == "learn"
        and are_counts
        and not (fixed_point.columns or form.has_class_rows),
        count_bits=encoding.rows.bit_length() if are_counts and is_large else 0,
        follows_rpart=algorithm.follows_rpart,
    )
    if not algorithm.by_gain_ratio:
        return search
    # In a column of tiny numbers, C4.5's spacing would leave no cut at all.
    spaced = tuple(
        index
        for index, each in known.items()
        if not (each.has_whole_keys or encoding.is_binned(index))
        and each.high - each.low >= 100 * C45_SPACING
    )
    return replace(search, by_gain_ratio=True, min_cases=algorithm.min_cases, spaced=spaced)


def with_root(search: Search, encoding: Encoding, root: Totals) -> Search:
    """Add the rules that depend on the root's weights."""
    levels = {index: len(encoding.features[index].levels) for index in search.categorical}
    if search.tries_subsets and max(levels.values()) > MAX_EXHAUSTIVE_LEVELS:
        by_weight = sorted(range(len(root.sums)), key=lambda label: -root.sums[label])
        search = replace(search, heavy_classes=tuple(by_weight[:MAX_CLASS_ORDERS]))
    many_valued = tuple(index for index, count in levels.items() if count >= C45_MANY_VALUED * root.weight)
    return replace(search, many_valued=many_valued) if len(many_valued) < len(encoding.features) else search
