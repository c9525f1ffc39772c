"""Measures how far any source has drifted from a model's training rows."""

from typing import Any

from sqltree.analysis.drift import measure_drift
from sqltree.analysis.drift_report import Drift
from sqltree.api.model_rows import present_features, rows_of, with_markers_missing
from sqltree.api.scoring import conformed
from sqltree.model import Model


def drift(model: Model, source: Any) -> Drift:
    """Compare a source's rows with the training rows. It need not hold the features that no split reads."""
    table = conformed(model, source)
    present = present_features(model, table)
    rows = rows_of(with_markers_missing(model, table, present.values()))
    with table.engine.workspace() as space:
        return measure_drift(model, space, rows, present)
