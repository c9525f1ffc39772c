"""Splits as training holds them: on keys and level codes, which become values once the tree is done."""

import math
from dataclasses import dataclass

from sqltree.algorithms import Algorithm
from sqltree.model import Groups, Split, Test, Threshold
from sqltree.queries.search.candidates import C45_MARGIN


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


def branch_count(test: Test) -> int:
    return len(test.groups) if isinstance(test, Groups) else 2
