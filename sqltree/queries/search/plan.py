"""What a search is asked to do, and the kinds of split that it can answer with."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum

from sqltree.algorithms import Algorithm
from sqltree.queries.prepare.source import Relation
from sqltree.queries.search.sums import Measures
from sqltree.sql.build import Expr, column, integer, sql

# With three classes or more, all subsets are tried up to this many levels in a node. Past it, the levels
# are put in the order of each heavy class's share, and every cut of each order is tried.
MAX_EXHAUSTIVE_LEVELS = 12

# C4.5 counts numbers this close as equal.
C45_MARGIN = 1e-6

DOUBLE_BITS = 53


class Family(IntEnum):
    """The kinds of candidate, in the order that settles a tie. Each reads `position` in its own way."""

    THRESHOLD = 0  # the bins up to it, against the rest
    PREFIX = 1  # so many levels, in the order numbered `variant`
    SUBSET = 2  # the subset of that number
    ONE_LEVEL = 3  # that level against the rest
    KNOWN = 4  # all levels against the missing value
    EACH_LEVEL = 5


@dataclass(frozen=True)
class Search:
    """What stays the same from level to level. Sizes and weights are in the units of the sums."""

    algorithm: Algorithm
    measures: Measures
    ordered: tuple[int, ...]
    level_counts: Mapping[int, int]  # of the categorical features
    has_gaps: bool
    unit: float
    min_leaf: float  # in rows, for measure n; else in weight
    heavy_classes: tuple[int, ...]
    subsets: Relation | None  # gives `levels`, `position`, and each `place` on its left side
    min_spacings: Mapping[int, float]
    many_valued: tuple[int, ...]  # features that do not count towards the average gain
    discounted: tuple[int, ...]  # features that lose, for each level, the `chance` of the step `chances`
    count_bits: int  # DOUBLE_BITS, or fewer where every sum is a whole number from 0 that needs no more
    gives_totals: bool  # a choice comes with the weight of each class on its left side

    @property
    def feature_bits(self) -> int:
        return max([*self.ordered, *self.level_counts]).bit_length()

    @property
    def left_outcomes(self) -> list[Expr]:
        return [column(f"left_{name}") for name in self.measures.outcomes if self.gives_totals]

    @property
    def learns_missing(self) -> bool:
        return self.has_gaps and self.algorithm.missing == "learn"

    @property
    def ranks_levels(self) -> bool:
        return bool(self.level_counts) and self.algorithm.categorical_split == "subset"


def among(features: Sequence[int]) -> Expr:
    return sql("feature IN (:features)", features=[integer(index) for index in features])


def gray_subset(position: int, levels: int) -> list[int]:
    """The places, from 1, in a subset. Each differs from the one before by a level, and never the last."""
    return [place + 1 for place in range(levels) if (position ^ position >> 1) >> place & 1]
