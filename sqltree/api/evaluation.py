"""Evaluates a model on any source that holds its target."""

from typing import Any

from sqltree.analysis import measuring
from sqltree.analysis.report import Evaluation
from sqltree.api.database import Table
from sqltree.api.scoring import conformed
from sqltree.model import Feature, Kind, Model
from sqltree.queries.metric_sums import observations


def evaluate(model: Model, source: Any) -> Evaluation:
    """Compute the metrics, and each leaf's figures."""
    tree, table = model.named_tree, conformed(model, source, also=[model.target])
    rows = observations(tree, table.relation, None, table.engine.dialect)
    if not tree.classes:
        return measuring.evaluate_regressor(tree, table.engine, rows)
    return measuring.evaluate_classifier(tree, table.engine, rows, _target_kind(model, table))


def score(model: Model, source: Any, sample_weight: str | None = None) -> float:
    """Compute the accuracy, or R² for regression. `sample_weight` names a column."""
    weight = None if sample_weight is None else Feature(sample_weight, "float", categorical=False)
    table = conformed(model, source, also=[model.target, weight] if weight else [model.target])
    rows = observations(model.named_tree, table.relation, weight, table.engine.dialect)
    if weight:
        measuring.check_weights(table.engine, rows, weight)
    return measuring.score(model.named_tree, table.engine, rows, _target_kind(model, table))


def _target_kind(model: Model, table: Table) -> Kind:
    return next(column.kind for column in table.columns if column.name == model.target.name) or "text"
