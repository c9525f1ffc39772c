"""What each feature's column holds: its gaps, and its range or its levels."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from datetime import MAXYEAR, MINYEAR, UTC, date, datetime, time
from decimal import Decimal
from typing import Any

from sqltree.engines.base import Workspace
from sqltree.errors import DataError, LimitError, warn
from sqltree.limits import MAX_FOLDS, MAX_LEVELS
from sqltree.model import Column, Feature, Kind, Value
from sqltree.queries.prepare import profile
from sqltree.queries.prepare.keys import Input, level_codes
from sqltree.queries.prepare.source import SECONDS_A_DAY, Source
from sqltree.training.target import Target

# A text column is an identifier if this share of its values are distinct, and it has enough to tell.
IDENTIFIER_SHARE = 0.9
IDENTIFIER_MIN_ROWS = 20

# PostgreSQL allows 1,664 columns in a result, and a range takes three.
RANGES_A_QUERY = 500


def read_inputs(
    space: Workspace, target: Target, features: Sequence[tuple[Feature, Column]], wanted: Collection[str]
) -> list[Input]:
    """An input for each feature, in order, but for the identifiers that are not `wanted` by name."""
    source, rows = target.source, target.rows
    found: dict[int, Input] = {}
    ordered = [(index, pair) for index, pair in enumerate(features) if not pair[0].categorical]
    for start in range(0, len(ordered), RANGES_A_QUERY):
        found |= _ordered(space, source, rows, dict(ordered[start : start + RANGES_A_QUERY]))
    categorical = {index: pair[0] for index, pair in enumerate(features) if pair[0].categorical}
    types = {
        index: "text" if f.kind == "text" else features[index][1].engine_type
        for index, f in categorical.items()
    }
    for engine_type, indexes in by_type(types).items():
        found |= _categorical(space, source, rows, {i: categorical[i] for i in indexes}, engine_type, wanted)
    identifiers = [repr(feature.name) for index, feature in categorical.items() if index not in found]
    if not found:
        raise DataError(
            f"Each feature looks like an identifier: {', '.join(identifiers)}. "
            "To use one, name it in features=."
        )
    if identifiers:
        what = "they look like identifiers" if identifiers[1:] else "it looks like an identifier"
        warn(f"Left out {', '.join(identifiers)}: {what}. To use such a column, name it in features=.")
    return [found[index] for index in sorted(found)]


def read_folds(space: Workspace, target: Target, fold: Feature) -> Input:
    [folds] = _categorical(space, target.source, target.rows, {0: fold}, fold.kind, [fold.name]).values()
    if folds.has_gaps:
        raise DataError(f"The fold {fold.name!r} is missing in some rows. Give each row a fold.")
    if not 2 <= len(folds.levels) <= MAX_FOLDS:
        raise DataError(f"The fold {fold.name!r} has {len(folds.levels):,} values. Give it 2 to {MAX_FOLDS}.")
    return folds


def by_type(types: Mapping[int, str]) -> dict[str, list[int]]:
    """The features whose values can share a column."""
    groups: dict[str, list[int]] = {}
    for index, engine_type in types.items():
        groups.setdefault(engine_type, []).append(index)
    return groups


def _ordered(
    space: Workspace, source: Source, rows: int, features: Mapping[int, tuple[Feature, Column]]
) -> dict[int, Input]:
    def ranges(indexes: Collection[int], *, may_be_nan: bool) -> dict[int, Sequence[Any]]:
        values = [source.value(features[index][0], may_be_nan=may_be_nan) for index in indexes]
        [row] = space.fetch(profile.ranges(source, values))
        return {index: row[3 * place : 3 * place + 3] for place, index in enumerate(indexes)}

    # NaN shows as a column's greatest value, and only such columns pay for a test of each row.
    found = ranges(features, may_be_nan=False)
    if with_nan := [index for index, (_, _, high) in found.items() if high != high]:
        found |= ranges(with_nan, may_be_nan=True)
    inputs = {}
    for index, (feature, column) in features.items():
        known, *ends = found[index]
        values = [space.engine.value(end, feature.kind) for end in ends] if known else []
        ranked = not all(map(_fits_a_double, values))
        low, high = (1.0, float(known)) if ranked or not known else _key_range(values, feature.kind)
        has_nan = index in with_nan
        inputs[index] = Input(feature, column.engine_type, known, known < rows, low, high, ranked, has_nan)
    return inputs


def _fits_a_double(value: Value) -> bool:
    """Whether values of this size stay apart as doubles, and leave room for arithmetic."""
    match value:
        case int():
            return abs(value) < 2**53
        case Decimal():
            return value.is_finite() and len(value.as_tuple().digits) <= 15
        case date():
            return value.year not in (MINYEAR, MAXYEAR)  # infinite dates are fetched as these
    return abs(float(value)) < 1e150


def _key_range(values: Iterable[Any], kind: Kind) -> tuple[float, float]:
    low, high = map(_key, values)
    if kind in ("integer", "float", "date"):
        return low, high
    # Python and the engine may round these differently.
    microsecond = 0 if kind == "decimal" else 1e-6
    return low - abs(low) * 1e-14 - microsecond, high + abs(high) * 1e-14 + microsecond


def _key(value: Any) -> float:
    if isinstance(value, datetime):
        return value.replace(tzinfo=UTC).timestamp()
    if isinstance(value, date):
        return datetime.combine(value, time(), UTC).timestamp() / SECONDS_A_DAY
    return float(value)


def _categorical(
    space: Workspace,
    source: Source,
    rows: int,
    features: Mapping[int, Feature],
    engine_type: str,
    wanted: Collection[str],
) -> dict[int, Input]:
    stored = space.store(profile.levels(source, features, MAX_LEVELS + 1), "levels")
    counts = {index: (count, int(known)) for index, count, known in space.fetch(profile.level_counts(stored))}
    levels: dict[int, list[Value]] = {}
    for index, feature in features.items():
        count, known = counts.setdefault(index, (0, 0))
        is_unique = known >= IDENTIFIER_MIN_ROWS and count > IDENTIFIER_SHARE * known
        if feature.kind == "text" and feature.name not in wanted and (is_unique or count > MAX_LEVELS):
            continue
        if count > MAX_LEVELS:
            raise LimitError(
                f"{feature.name!r} has more than {MAX_LEVELS:,} levels, which is the limit. "
                "Group its rare levels, or leave it out with exclude=."
            )
        levels[index] = []
    for index, level in space.fetch(profile.level_values(stored, list(levels))) if levels else ():
        levels[index].append(space.engine.value(level, features[index].kind))
    return {
        index: Input(
            features[index],
            engine_type,
            known=counts[index][1],
            has_gaps=counts[index][1] < rows,
            low=1.0,
            high=float(len(values)),
            levels=tuple(values),
            codes=level_codes(stored, index),
        )
        for index, values in levels.items()
    }
