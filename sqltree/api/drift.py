"""Measures how far any source has drifted from a model's training rows."""

from typing import Any

from sqltree.analysis.drift import measure_drift
from sqltree.analysis.drift_report import Drift
from sqltree.api.scoring import conformed
from sqltree.model import Feature, Model
from sqltree.queries.prepare.user_rows import UserRows


def drift(model: Model, source: Any) -> Drift:
    """Compare a source's rows with the training rows. It need not hold the features that no split reads."""
    table, used = conformed(model, source), set(model.used_features)
    columns = {column.name.lower(): column for column in table.columns}
    present = {}
    for index, feature in enumerate(model.features):
        if feature in used:
            present[index] = feature
        elif column := columns.get(feature.name.lower()):
            present[index] = Feature(column.name, column.kind or "text", feature.categorical)
    with table.engine.workspace() as space:
        return measure_drift(model, space, UserRows(table.relation, table.engine.dialect), present)
