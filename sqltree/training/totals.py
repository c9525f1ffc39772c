"""From the sums of a level's slots to its nodes."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import Any, NamedTuple

from sqlglot import exp

from sqltree.model import Node
from sqltree.queries.prepare.source import Relation
from sqltree.queries.search import totals
from sqltree.training.dataset import Dataset
from sqltree.training.target import headroom

# A node whose targets cover less than this share of its parent's scale gets a scale of its own.
MIN_COVER = 2.0**-8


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


class Reached(NamedTuple):
    """The rows in a slot. `entries` counts them as they are stored, merged or in fragments."""

    node: Node
    entries: int
    scale: Scale = Scale()
    low: float = 0.0
    high: float = 0.0


def nothing(data: Dataset) -> Reached:
    return Reached(Node(0.0, 0.0, (0.0,) * (data.classes or 1), 0.0), 0)


def scale_table(data: Dataset, scales: Mapping[int, Scale]) -> exp.Query:
    return data.space.engine.constants(
        {
            "slot": list(scales),
            "origin": [scale.origin for scale in scales.values()],
            "inverse_span": [1 / scale.span for scale in scales.values()],
        }
    )


def class_totals(data: Dataset, rows: Relation) -> dict[int, Reached]:
    weights: dict[int, list[float]] = defaultdict(lambda: [0.0] * data.classes)
    sizes: dict[int, float] = defaultdict(float)
    entries: dict[int, int] = defaultdict(int)
    for slot, label, *amounts in data.space.fetch(totals.class_totals(rows, data.layout)):
        weights[slot][label], size = _weight_and_rows(data, amounts)
        sizes[slot] += size
        entries[slot] += amounts[0]
    return {
        slot: Reached(class_node(data, sizes[slot], weights[slot]), entries[slot]) for slot in sorted(weights)
    }


def class_node(data: Dataset, rows: float, weights: Sequence[float]) -> Node:
    total = sum(weights)
    shares = [weight / total for weight in weights if weight]
    if data.algorithm.criterion == "entropy":
        impurity = sum(share * math.log2(1 / share) for share in shares)
    else:
        impurity = sum(share * (1 - share) for share in shares)
    return Node(rows, total, tuple(weights), impurity)


def target_totals(data: Dataset, rows: Relation, scales: Mapping[int, Scale]) -> dict[int, Reached]:
    """`scales` must cover each slot's targets. Where one is much too wide, the slot is added up again."""
    reached = _moments(data, rows, scales)
    narrow = {
        slot: Scale.covering(found.low, found.high)
        for slot, found in reached.items()
        if 0 < found.high - found.low < found.scale.span * MIN_COVER
    }
    return reached | _moments(data, rows, narrow) if narrow else reached


def exact_sum(whole: Any, rest: Any, finer: float) -> Fraction:
    return int(whole) + Fraction(int(rest), int(finer))


def _moments(data: Dataset, rows: Relation, scales: Mapping[int, Scale]) -> dict[int, Reached]:
    finer, reached = headroom(data.target.rows), {}
    found = data.space.fetch(totals.moments(rows, data.layout, scale_table(data, scales), data.gain, finer))
    for slot, low, high, first, first_rest, second, second_rest, *amounts in sorted(found):
        weight, size = _weight_and_rows(data, amounts)
        scale, divisor = scales[slot], Fraction(weight * data.unit * data.gain)
        mean = exact_sum(first, first_rest, finer) / divisor
        variance = exact_sum(second, second_rest, finer) / divisor - mean * mean
        value = min(max(float(Fraction(scale.origin) + mean * Fraction(scale.span)), low), high) + 0.0
        impurity = max(float(variance), 0.0) * scale.span**2 if low < high else 0.0
        reached[slot] = Reached(Node(size, weight, (value,), impurity), amounts[0], scale, low, high)
    return reached


def _weight_and_rows(data: Dataset, amounts: Sequence[Any]) -> tuple[float, float]:
    """From a count of entries, and the sums of the layout's amounts."""
    entries, *sums = map(float, amounts)
    weight = sums[0] / data.unit if sums else entries
    if data.layout.has_count:
        return weight, sums[1] / data.row_unit
    return weight, entries if data.target.weights else weight
