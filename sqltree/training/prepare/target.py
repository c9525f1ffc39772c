"""The target and the weights: which rows count, and for how much."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from sqltree import terms
from sqltree.algorithms import Task
from sqltree.engines.base import Workspace
from sqltree.errors import DataError, LimitError, ParameterError, suggest, warn_of_unlabelled
from sqltree.limits import MAX_CLASSES, MAX_INFERRED_CLASSES, MAX_MAGNITUDE
from sqltree.model import Feature, Value
from sqltree.model.columns import NUMBER_KINDS
from sqltree.objectives.classification import Entropy, Gini
from sqltree.objectives.fixed_point import EXACT_TOTAL, FixedPoint, largest_unit
from sqltree.objectives.objective import Objective
from sqltree.objectives.poisson import Poisson
from sqltree.objectives.regression import SquaredError
from sqltree.queries.prepare import profile
from sqltree.queries.prepare.user_rows import UserRows
from sqltree.sql.build import Expr, double, integer, sql
from sqltree.training.prepare.oddities import refuse_infinite_levels


@dataclass(frozen=True)
class Weights:
    value: Expr
    bound: float  # their sum is no greater
    lightest: float
    are_whole: bool


@dataclass(frozen=True)
class Target:
    """The target's profile. `user_rows` are those that count: with a target, and a weight above zero."""

    feature: Feature
    user_rows: UserRows
    rows: int
    outcome: Expr  # the class's position, or the number to predict
    weights: Weights | None
    classes: tuple[Value, ...] = ()
    class_weights: tuple[float, ...] = ()
    low: float = 0.0
    high: float = 0.0
    class_rows: tuple[int, ...] = ()

    def fixed_point(self, *, merges: bool = False, spreads: bool = False) -> FixedPoint:
        """Choose the units, for rows that may be merged with their equals or spread into fragments."""
        weights = self.weights
        total = weights.bound if weights else self.rows
        is_whole = not spreads and (not weights or weights.are_whole)
        unit = min(largest_unit(total), 1.0 if is_whole else math.inf)
        columns = ("weight", "row_count")[: bool(weights) + (merges or spreads)]
        return FixedPoint(
            self.rows, total, bool(weights), unit, largest_unit(self.rows) if spreads else 1.0, columns
        )

    def objective(self, criterion: str, fixed_point: FixedPoint) -> Objective:
        if criterion == "squared_error":
            return SquaredError(fixed_point, self.low, self.high)
        if criterion == "poisson":
            return Poisson(fixed_point, self.low, self.high)
        return (Gini if criterion == "gini" else Entropy)(fixed_point, len(self.classes))

    def admits(self) -> Expr:
        """Give the condition that the column `target` holds an outcome that the profile allows for."""
        low, high = (0, len(self.classes) - 1) if self.classes else (self.low, self.high)
        return sql("target BETWEEN :low AND :high", low=low, high=high)

    def stored_weight(self, unit: float) -> Expr:
        return sql("CEIL(:w * :unit)", w=self.weights.value, unit=unit) if self.weights else double(unit)


class _Group(NamedTuple):
    label: Any
    rows: int
    counted: int
    low: float
    high: float
    weighed: int
    least: float
    lightest: float
    heaviest: float
    ceilings: float | None
    fractional: int
    small_total: float | None  # of the weights up to 1


def infer_task(space: Workspace, source: UserRows, feature: Feature) -> Task:
    """Choose regression for a target of numbers, unless they are whole and few."""
    if feature.kind not in NUMBER_KINDS:
        return "classification"
    wanted = profile.labels(source, source.value(feature), MAX_INFERRED_CLASSES + 2)
    found = space.fetch(wanted, "See whether the target has few enough values to be classes.")
    labels = [label for (label,) in found if label is not None]
    return "classification" if len(labels) <= MAX_INFERRED_CLASSES and _are_whole(labels) else "regression"


def read_target(
    space: Workspace,
    source: UserRows,
    feature: Feature,
    weight: Feature | None,
    class_weight: Any = None,
    like: Target | None = None,
) -> Target:
    """Profile the target and the weights. Rows to validate on take the classes of `like`."""
    value = source.value(feature) if feature.categorical else source.number(feature)
    label = value if feature.categorical else sql("CASE WHEN :y IS NOT NULL THEN 1 END", y=value)
    row_weight = source.number(weight) if weight else double(1)
    amount = integer(0) if feature.categorical else value
    found = space.fetch(
        profile.target_groups(source, label, amount, row_weight if weight else None, MAX_CLASSES + 2),
        "Count the rows by class, and find the range of the target and the weights.",
    )
    groups = [_Group(*row) for row in found if row[0] is not None]
    unlabelled = sum(row[1] for row in found if row[0] is None)
    _check_target(feature, groups, unlabelled)
    if weight:
        _check_weights(weight.name, groups)
        row_weight, groups = _as_counts(row_weight, groups)
    if unlabelled:
        warn_of_unlabelled(feature.name, unlabelled)
        source = source.where(sql(":y IS NOT NULL", y=value))

    classes: tuple[Value, ...] = ()
    by_class: dict[Value, float] = {}
    outcome, factors = value, [1.0] * len(groups)
    if feature.categorical:
        labels = [source.unmarked(space.engine.value(group.label, feature.kind)) for group in groups]
        refuse_infinite_levels(space, source, feature, labels)
        classes = like.classes if like else tuple(sorted(labels))
        sizes = {label: group.rows for label, group in zip(labels, groups, strict=True)}
        by_class = dict(
            zip(classes, like.class_weights if like else _class_weights(class_weight, sizes), strict=True)
        )
        factors = [by_class.get(label, 1.0) for label in labels]
        outcome = source.lookup(
            feature, [(label, integer(k)) for k, label in enumerate(classes)], integer(-1)
        )
    if set(factors) != {1.0}:
        factor = source.lookup(feature, [(label, double(x)) for label, x in by_class.items()], double(1))
        row_weight = sql(":w * :factor", w=row_weight, factor=factor) if weight else factor

    counted = [
        (group, factor) for group, factor in zip(groups, factors, strict=True) if group.counted and factor
    ]
    rows = sum(group.counted for group, _ in counted)
    if not rows:
        raise DataError("Every row has a weight of zero. Give some of them a weight above zero.")
    if rows < sum(group.rows for group in groups):
        source = source.where(sql(":w > 0", w=row_weight))
    weights = _weights(row_weight, counted) if weight or set(factors) != {1.0} else None
    low, high = float(counted[0][0].low), float(counted[0][0].high)
    class_rows = tuple(sizes.get(label, 0) for label in classes)
    class_weights = tuple(by_class.values())
    return Target(feature, source, rows, outcome, weights, classes, class_weights, low, high, class_rows)


def _as_counts(weight: Expr, groups: list[_Group]) -> tuple[Expr, list[_Group]]:
    """Scale weights that sum to 1 so that they average 1. They are shares, as AdaBoost's are, not counts."""
    rows, heaviest = sum(group.counted for group in groups), max(group.heaviest for group in groups)
    if heaviest >= 1 or not math.isclose(sum(group.small_total or 0 for group in groups), 1, abs_tol=1e-6):
        return weight, groups
    if all(group.lightest in (heaviest, None) for group in groups):  # exactly 1, which a product might miss
        whole = [x._replace(lightest=1.0, heaviest=1.0, ceilings=x.counted, fractional=0) for x in groups]
        return sql("CEIL(:weight)", weight=weight), whole
    scaled = [
        x._replace(lightest=(x.lightest or 0) * rows, heaviest=x.heaviest * rows, ceilings=2.0 * rows)
        for x in groups
    ]
    return sql(":weight * :rows", weight=weight, rows=float(rows)), scaled


def _weights(value: Expr, groups: Sequence[tuple[_Group, float]]) -> Weights:
    def bound(group: _Group) -> float:
        by_heaviest = group.counted * group.heaviest
        is_exact = group.heaviest <= profile.MAX_SUMMED_WEIGHT and by_heaviest < EXACT_TOTAL
        return min(by_heaviest, float(group.ceilings or 0)) if is_exact else by_heaviest

    total = math.fsum(bound(group) * factor for group, factor in groups)
    if not 1 / MAX_MAGNITUDE < total < MAX_MAGNITUDE:
        raise LimitError(f"The weights add up to about {total:.0e}. Scale them nearer to 1.")
    are_whole = all(not group.fractional and factor.is_integer() for group, factor in groups)
    return Weights(value, total, min(group.lightest * factor for group, factor in groups), are_whole)


def _class_weights(class_weight: Any, sizes: Mapping[Value, int]) -> list[float]:
    classes = sorted(sizes)
    if class_weight == "balanced":
        return [sum(sizes.values()) / (len(classes) * sizes[label]) for label in classes]
    given = dict(class_weight or {})
    unknown = [key for key in given if key not in classes]
    if unknown and not given.keys() >= set(classes):
        remedy = suggest(str(unknown[0]), map(str, classes))
        raise ParameterError(
            f"{terms.parameter('class_weight')} names {unknown[0]!r}, which is not a class. {remedy}"
        )
    return [float(given.get(label, 1)) for label in classes]


def _check_target(feature: Feature, groups: Sequence[_Group], unlabelled: int) -> None:
    name = feature.name
    if not groups and not unlabelled:
        raise DataError("The table is empty, or no row meets its condition. Give at least one row.")
    if not groups:
        raise DataError(f"The target {name!r} is missing in every row. Choose another column.")
    if not feature.categorical:
        size = max(abs(groups[0].low or 0), abs(groups[0].high or 0))
        if size >= MAX_MAGNITUDE:
            raise DataError(
                f"The target {name!r} reaches {size:g}, too large to average. Leave such rows out."
            )
        return
    is_number, regression = feature.kind in NUMBER_KINDS, terms.learner("regression")
    if len(groups) > MAX_CLASSES:
        remedy = f"Use {regression} for a continuous target." if is_number else "Group the rare ones."
        raise LimitError(
            f"The target {name!r} has more than {MAX_CLASSES} classes, which is the limit. {remedy}"
        )
    if is_number and len(groups) > MAX_INFERRED_CLASSES and not _are_whole([group.label for group in groups]):
        raise DataError(f"The target {name!r} is continuous, not a set of classes. Use {regression}.")


def _check_weights(name: str, groups: Sequence[_Group]) -> None:
    if any(group.weighed < group.rows for group in groups):
        raise DataError(f"The weight {name!r} is missing in some rows. Give each row a weight, or 0.")
    if (least := min(group.least for group in groups)) < 0:
        raise DataError(f"The weight {name!r} is negative in some rows ({least:g}). Give weights from 0.")
    if any(math.isinf(group.heaviest) for group in groups):
        raise DataError(f"The weight {name!r} is infinite in some rows. Give finite weights.")


def _are_whole(numbers: Sequence[Any]) -> bool:
    return all(float(number).is_integer() for number in numbers)
