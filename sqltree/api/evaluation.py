"""Evaluates a model on any source that holds its target."""

from typing import Any

from sqltree.analysis.measuring import Measurement
from sqltree.analysis.report import Evaluation
from sqltree.analysis.segments import UNDIVIDED, find_segments
from sqltree.api.model_rows import labelled, rows_of
from sqltree.api.roles import Columns
from sqltree.model import Model


def evaluate(
    model: Model, source: Any, by: str | None = None, sample_weight: str | None = None
) -> Evaluation:
    """Compute the metrics, the gains and each leaf's figures. `by` and `sample_weight` name columns."""
    table, kind, weight = labelled(model, source, sample_weight)
    grouping = None if by is None else Columns(table.columns).feature(by, "The segment")
    with table.engine.workspace() as space:
        segments = find_segments(space, rows_of(table), grouping) if grouping else UNDIVIDED
        return Measurement(model, space, rows_of(table), kind, weight, segments).evaluate()


def score(model: Model, source: Any, sample_weight: str | None = None) -> float:
    """Compute the accuracy, or R² for regression. `sample_weight` names a column."""
    table, kind, weight = labelled(model, source, sample_weight)
    with table.engine.workspace() as space:
        return Measurement(model, space, rows_of(table), kind, weight).score()
