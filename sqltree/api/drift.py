"""Measures how far any source has drifted from a model's training rows."""

from typing import Any

from sqltree.analysis.drift import measure_drift
from sqltree.analysis.drift_report import Drift
from sqltree.api.database import Table
from sqltree.api.scoring import conformed
from sqltree.model import Feature, Model
from sqltree.queries.markers import without_markers
from sqltree.queries.prepare.user_rows import UserRows
from sqltree.sql.build import select, user_column, user_named


def drift(model: Model, source: Any) -> Drift:
    """Compare a source's rows with the training rows. It need not hold the features that no split reads."""
    table = conformed(model, source)
    present = present_features(model, table)
    relation, dialect = table.relation, table.engine.dialect
    if model.na_values and present:  # so that they count as missing, and not as unseen
        values = (
            without_markers(user_column(x.name, "s"), x.kind, model.na_values, dialect)
            for x in present.values()
        )
        relation = select(relation, *map(user_named, values, (x.name for x in present.values())))
    with table.engine.workspace() as space:
        return measure_drift(model, space, UserRows(relation, dialect), present)


def present_features(model: Model, table: Table) -> dict[int, Feature]:
    """Find the features that a conformed table holds, by position. One not in use is taken as it is there."""
    used, columns = set(model.used_features), {column.name.lower(): column for column in table.columns}
    present = {}
    for index, feature in enumerate(model.features):
        if feature in used:
            present[index] = feature
        elif column := columns.get(feature.name.lower()):
            present[index] = Feature(column.name, column.kind or "text", feature.categorical)
    return present
