"""What a fit's searches have in common, worked out once from the algorithm and the features."""

import math
from dataclasses import replace

from sqltree.algorithms import Algorithm
from sqltree.engines.tuning import Tuning
from sqltree.objectives.totals import Totals
from sqltree.queries.histograms.histogram import HistogramFormat
from sqltree.queries.search.candidates import C45_SPACING
from sqltree.queries.search.plan import MAX_EXHAUSTIVE_LEVELS, Search
from sqltree.training.prepare.encoding import Encoding

MAX_CLASS_ORDERS = 10

# A plain tree keeps the peers' rule for some levels, and in a large table for many.
FEW_LEVELS, SOME_LEVELS, MANY_LEVELS = 4, 24, 64

# C4.5 leaves a feature out of its average gain if it has this many levels for each row.
C45_MANY_VALUED = 0.3


def plan_search(
    algorithm: Algorithm, encoding: Encoding, form: HistogramFormat, rows: int, tuning: Tuning
) -> Search:
    known = {index: each for index, each in enumerate(encoding.features) if each.known}
    levels = {index: len(each.levels) for index, each in known.items() if each.is_nominal}
    has_gaps = any(each.has_gaps for each in encoding.features)
    most_levels = _most_trusted_levels(algorithm, rows)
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
        gives_sums=algorithm.missing == "learn" and form.objective.can_foretell and not form.has_class_rows,
        count_bits=int(fixed_point.total_weight).bit_length() if are_counts and is_large else 0,
        has_own_min_leaf=algorithm.varies_min_leaf,
        has_own_min_weight=bool(algorithm.min_weight_fraction_leaf),
        rising=tuple(index for index, each in known.items() if each.sign > 0 and not each.given_cut),
        falling=tuple(index for index, each in known.items() if each.sign < 0 and not each.given_cut),
        given_cuts=tuple(index for index, each in enumerate(encoding.features) if each.given_cut),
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


def _most_trusted_levels(algorithm: Algorithm, rows: int) -> float:
    """Give the most levels that a feature may have before its gain loses what chance alone would give."""
    if algorithm.categorical_split != "subset" or algorithm.max_bins is None:
        return math.inf
    if algorithm.ensemble or algorithm.prune == "auto":
        return FEW_LEVELS
    return min(max(math.sqrt(rows), SOME_LEVELS), MANY_LEVELS)


def with_root(search: Search, encoding: Encoding, root: Totals) -> Search:
    """Add the rules that depend on the root's weights."""
    levels = {index: len(encoding.features[index].levels) for index in search.categorical}
    if search.tries_subsets and max(levels.values()) > MAX_EXHAUSTIVE_LEVELS:
        by_weight = sorted(range(len(root.sums)), key=lambda label: -root.sums[label])
        search = replace(search, heavy_classes=tuple(by_weight[:MAX_CLASS_ORDERS]))
    many_valued = tuple(index for index, count in levels.items() if count >= C45_MANY_VALUED * root.weight)
    return replace(search, many_valued=many_valued) if len(many_valued) < len(encoding.features) else search
