"""Evaluates a model on any source that holds its target."""

from typing import Any, NamedTuple

from sqltree.analysis.measuring import Measurement
from sqltree.analysis.report import Evaluation
from sqltree.analysis.segments import UNDIVIDED, find_segments
from sqltree.api.database import Table, open_source
from sqltree.api.roles import Columns
from sqltree.api.scoring import conformed
from sqltree.errors import ColumnError, suggest
from sqltree.model import Feature, Kind, Model
from sqltree.queries.prepare.user_rows import UserRows


class Labelled(NamedTuple):
    """A source with a model's features and target, under their trained names. `kind` is its target's own."""

    table: Table
    kind: Kind
    weight: Feature | None

    @property
    def rows(self) -> UserRows:
        return UserRows(self.table.relation, self.table.engine.dialect)


def evaluate(
    model: Model, source: Any, by: str | None = None, sample_weight: str | None = None
) -> Evaluation:
    """Compute the metrics, the gains and each leaf's figures. `by` and `sample_weight` name columns."""
    found = labelled(model, source, sample_weight)
    grouping = None if by is None else Columns(found.table.columns).feature(by, "The segment")
    with found.table.engine.workspace() as space:
        segments = find_segments(space, found.rows, grouping) if grouping else UNDIVIDED
        return Measurement(model, space, found.rows, found.kind, found.weight, segments).evaluate()


def score(model: Model, source: Any, sample_weight: str | None = None) -> float:
    """Compute the accuracy, or R² for regression. `sample_weight` names a column."""
    found = labelled(model, source, sample_weight)
    with found.table.engine.workspace() as space:
        return Measurement(model, space, found.rows, found.kind, found.weight).score()


def labelled(model: Model, source: Any, sample_weight: str | None) -> Labelled:
    weight = None if sample_weight is None else Feature(sample_weight, "float", categorical=False)
    name, also = model.target.name, [model.target, weight] if weight else [model.target]
    table = open_source(source, known=(*model.features, *also), na_values=model.na_values)
    if name.lower() not in {column.name.lower() for column in table.columns}:
        features = {feature.name for feature in model.features}
        advice = suggest(name, [column.name for column in table.columns if column.name not in features])
        remedy = f"{advice} Rename it." if advice.startswith("Did") else "Add it; only drift does without it."
        raise ColumnError(f"The target {name!r} is not a column of the source. {remedy}")
    table = conformed(model, table, also)
    return Labelled(table, Columns(table.columns).find(name, "The target").kind or "text", weight)
