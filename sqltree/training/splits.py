"""Splits as training holds them: on keys and level codes, which become values once the tree is done."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

from sqltree.algorithms import Algorithm
from sqltree.model import Groups, IsMissing, Split, Test, Threshold
from sqltree.queries.search.choice import Choice
from sqltree.queries.search.plan import C45_MARGIN, Family, gray_subset


@dataclass(frozen=True)
class Cut(Threshold):
    """Between the keys `low` and `high`, which were neighbours in the node. Keys up to `value` are below."""

    value: float
    low: float = 0.0
    high: float = 0.0

    @classmethod
    def between(
        cls, algorithm: Algorithm, feature: int, low: float, high: float, reverse: bool = False
    ) -> "Cut":
        middle = (low + high) / 2
        if algorithm.follows_rpart:
            middle = math.nextafter(middle, -math.inf)
        elif algorithm.thresholds == "observed":  # a value at the midpoint is below it, however that rounds
            middle += min(C45_MARGIN, (high - low) / 10)
        return cls(feature, middle if low <= middle < high else low, reverse=reverse, low=low, high=high)


@dataclass(frozen=True)
class EachLevel(Groups):
    """A branch for each level of the training table, in order."""


@dataclass(frozen=True)
class OrientedSplit(Split):
    """`left` is the branch that rpart calls so. Its rules settle several ties by that."""

    left: int = 0


def chosen_split(algorithm: Algorithm, rows: Sequence[Choice], levels: int) -> OrientedSplit:
    """From a node's rows of `best_splits`. The chosen feature has so many levels in all."""
    choice, test = rows[0], _chosen_test(algorithm, rows, levels)
    if algorithm.missing == "spread" or algorithm.missing == "stop":
        return OrientedSplit(test, algorithm.missing)
    if algorithm.missing == "learn" and choice.known_weight < choice.node_weight:
        missing = 1 - choice.missing_left
    elif choice.left_weight == choice.right_weight:
        missing = 1 - choice.lean
    else:
        missing = int(choice.right_weight > choice.left_weight)
    return OrientedSplit(test, missing, left=choice.lean)


def _chosen_test(algorithm: Algorithm, rows: Sequence[Choice], levels: int) -> Test:
    choice = rows[0]
    feature, position = choice.feature, choice.position
    if choice.family == Family.EACH_LEVEL:
        return EachLevel(feature, _each_alone(levels))
    if choice.left_weight == choice.known_weight and not choice.missing_left:
        return IsMissing(feature)
    if choice.family == Family.THRESHOLD and choice.high is not None:
        return Cut.between(algorithm, feature, position, choice.high)
    if choice.family == Family.ONE_LEVEL:
        return Groups(
            feature, ((int(position),), tuple(code for code in range(1, levels + 1) if code != position))
        )
    is_subset = choice.family == Family.SUBSET
    left = set(gray_subset(int(position), len(rows))) if is_subset else range(1, int(position) + 1)
    return two_groups(feature, {int(row.level or 0): int(row.place not in left) for row in rows})


def two_groups(feature: int, branches: Mapping[int, int]) -> Groups:
    """From the branch of each level's code."""
    codes = sorted(branches)
    return Groups(feature, tuple(tuple(code for code in codes if branches[code] == side) for side in (0, 1)))


@lru_cache(maxsize=64)
def _each_alone(levels: int) -> tuple[tuple[int], ...]:
    return tuple((code,) for code in range(1, levels + 1))
