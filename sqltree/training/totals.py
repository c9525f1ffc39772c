"""From the sums of a level's slots to its nodes."""

import math
import operator
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any, NamedTuple

from sqlglot import exp

from sqltree.model import Node
from sqltree.queries.prepare.source import Relation
from sqltree.queries.search import totals
from sqltree.training.dataset import Dataset
from sqltree.training.target import headroom

# A node whose targets cover less than this share of its parent's scale gets a scale of its own.
MIN_COVER = 2.0**-12


class Scale(NamedTuple):
    """Targets are summed as (y - origin) / span, from -1 to 1. Powers of two keep that step exact."""

    origin: float = 0.0
    span: float = 1.0

    @classmethod
    def covering(cls, low: float, high: float) -> "Scale":
        if low == high:
            return cls(low)
        span = 2.0 ** math.ceil(math.log2(max(high - low, 1e-200)))
        return cls(round((low + high) / 2 / span) * span, span)

    def scaled(self, y: float) -> float:
        return (y - self.origin) / self.span


UNSCALED = Scale()


@dataclass(frozen=True)
class Totals:
    """The exact sums of a slot's rows. `entries` counts them as they are stored, merged or in fragments.

    `outcomes` are the classes' weights, or else the weighted sums of the scaled target and of its square.
    """

    entries: int
    rows: float
    weight: float
    outcomes: tuple[Any, ...]
    scale: Scale = UNSCALED
    low: float = 0.0  # no target lies outside low to high
    high: float = 0.0

    def __sub__(self, part: "Totals") -> "Totals":
        outcomes = tuple(map(operator.sub, self.outcomes, part.outcomes))
        rest = {name: getattr(self, name) - getattr(part, name) for name in ("entries", "rows", "weight")}
        return replace(self, outcomes=outcomes, **rest)

    @property
    def variance(self) -> float:
        """Of the scaled target."""
        mean, square = (outcome / Fraction(self.weight) for outcome in self.outcomes)
        return max(float(square - mean * mean), 0.0)


def nothing(data: Dataset) -> Totals:
    return Totals(0, 0.0, 0.0, (0.0,) * data.classes or (0, 0))


def unweighted_totals(data: Dataset, rows: float, outcomes: Sequence[float]) -> Totals:
    """From the measures of rows that each weigh 1. Of two classes, those leave out the first."""
    weights = (rows - outcomes[0], *outcomes) if data.classes == 2 else tuple(outcomes)
    return Totals(int(rows), rows, rows, weights)


def as_node(data: Dataset, found: Totals) -> Node:
    if data.classes:
        shares = [weight / found.weight for weight in found.outcomes if weight]
        is_entropy = data.algorithm.criterion == "entropy"
        impurity = math.fsum(share * (math.log2(1 / share) if is_entropy else 1 - share) for share in shares)
        return Node(found.rows, found.weight, found.outcomes, impurity)
    if found.low == found.high:
        return Node(found.rows, found.weight, (found.low + 0.0,), 0.0)
    origin, span = found.scale
    mean = float(Fraction(origin) + found.outcomes[0] / Fraction(found.weight) * Fraction(span))
    return Node(found.rows, found.weight, (min(max(mean, found.low), found.high),), found.variance * span**2)


def add_up(data: Dataset, rows: Relation, scales: Mapping[int, Scale]) -> dict[int, Totals]:
    """`scales` must cover each slot's targets. Where one is much too wide, the slot is added up again."""
    if data.classes:
        return _by_class(data, rows)
    found = _moments(data, rows, scales)
    narrow = {
        slot: Scale.covering(each.low, each.high)
        for slot, each in found.items()
        if 0 < each.high - each.low < each.scale.span * MIN_COVER
    }
    return found | _moments(data, rows, narrow) if narrow else found


def scale_table(data: Dataset, scales: Mapping[int, Scale]) -> exp.Query:
    if data.classes:
        return data.space.engine.constants({"slot": list(scales)})
    rows = [(slot, scale.origin, 1 / scale.span) for slot, scale in scales.items()]
    return data.constants("slot origin inverse_span", rows)


def exact_sum(whole: Any, rest: Any, finer: float) -> Fraction:
    return int(whole) + Fraction(int(rest), int(finer))


def _by_class(data: Dataset, rows: Relation) -> dict[int, Totals]:
    sizes: dict[int, list[float]] = defaultdict(lambda: [0, 0.0, 0.0])
    weights: dict[int, list[float]] = defaultdict(lambda: [0.0] * data.classes)
    for slot, label, *amounts in data.space.fetch(totals.class_totals(rows, data.layout)):
        own = _sizes(data, amounts)
        sizes[slot] = list(map(operator.add, sizes[slot], own))
        weights[slot][label] = own[2]
    return {
        slot: Totals(int(entries), size, weight, tuple(weights[slot]))
        for slot, (entries, size, weight) in sizes.items()
    }


def _moments(data: Dataset, rows: Relation, scales: Mapping[int, Scale]) -> dict[int, Totals]:
    finer, divisor, found = headroom(data.target.rows), Fraction(data.unit * data.magnifier), {}
    wanted = totals.moments(rows, data.layout, scale_table(data, scales), data.magnifier, finer)
    for slot, low, high, first, first_rest, second, second_rest, *amounts in data.space.fetch(wanted):
        sums = exact_sum(first, first_rest, finer) / divisor, exact_sum(second, second_rest, finer) / divisor
        found[slot] = Totals(*_sizes(data, amounts), sums, scales[slot], low, high)
    return found


def _sizes(data: Dataset, amounts: Sequence[Any]) -> tuple[int, float, float]:
    """Entries, rows and weight, from a count of entries and the sums of the layout's amounts."""
    entries, *sums = amounts
    weight = float(sums[0]) / data.unit if sums else float(entries)
    if data.layout.has_count:
        return entries, float(sums[1]) / data.row_unit, weight
    return entries, float(entries) if data.target.weights else weight, weight
