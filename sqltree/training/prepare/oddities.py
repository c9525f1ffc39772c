"""Values that would give a wrong or misleading tree: serial numbers and infinite dates."""

import re
from collections.abc import Collection, Sequence
from datetime import MAXYEAR, MINYEAR, date

from sqltree import terms
from sqltree.engines.base import Workspace
from sqltree.errors import DataError, warn
from sqltree.model import Feature, Model, Value
from sqltree.queries.prepare.keys import FeatureProfile
from sqltree.queries.prepare.user_rows import UserRows
from sqltree.sql.build import integer, sql

# Fewer whole numbers are often all different by chance.
SERIAL_MIN_ROWS = 10

_SERIAL_NAME = re.compile(r"(?i:(^|[\W_])(id|no|nr|number|index|key|serial)\W*$)|[a-z]I[Dd]$|编号|序号")


def warn_of_serial_numbers(
    space: Workspace,
    rows: UserRows,
    profiles: Sequence[FeatureProfile],
    model: Model,
    wanted: Collection[str],
) -> None:
    """Warn of each column of row numbers that the model splits on, unless it is `wanted` by name."""
    for profile in profiles if profiles[1:] else ():
        name = profile.feature.name
        if name not in wanted and profile.feature in model.used_features and _is_serial(space, rows, profile):
            warn(
                f"The tree splits on {name!r}, which looks like a serial number: each row has its own. "
                f"Leave it out with {terms.keyword('exclude')}, or name it in {terms.keyword('features')}."
            )


def refuse_infinite_levels(
    space: Workspace, rows: UserRows, feature: Feature, levels: Sequence[Value]
) -> None:
    """Refuse infinite dates as levels or classes. They are fetched as the first and last real ones."""
    if not any(isinstance(level, date) and level.year in (MINYEAR, MAXYEAR) for level in levels):
        return
    matched = rows.lookup(feature, [(level, integer(1)) for level in levels])
    strays = rows.where(sql(":x IS NOT NULL AND :matched IS NULL", x=rows.value(feature), matched=matched))
    if space.fetch(strays.select([integer(1)]).limit(1), "Look for an infinite date."):
        raise DataError(
            f"The column {feature.name!r} holds an infinite date, which cannot be a level or a class. "
            "Make it NULL or a real date."
        )


def _is_serial(space: Workspace, rows: UserRows, profile: FeatureProfile) -> bool:
    feature, known = profile.feature, profile.known
    if feature.kind != "integer" or known < SERIAL_MIN_ROWS:
        return False
    if feature.categorical:
        return len(profile.levels) == known
    span = profile.high - profile.low + 1
    is_dense = span < 2 * known and not profile.ranked
    if span < known or not (is_dense or _SERIAL_NAME.search(feature.name)):
        return False
    distinct = rows.select([sql("COUNT(DISTINCT :x)", x=rows.value(feature))])
    [(count,)] = space.fetch(distinct, "See whether a feature is a serial number.")
    return int(count) == known
