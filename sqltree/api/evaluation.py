"""How well a tree does on a table. The engine counts, and only sums for each node and class come back."""

import math
from collections import Counter
from collections.abc import Mapping
from typing import Any

import pandas as pd
from sqlglot import exp

from sqltree.analysis import metrics
from sqltree.analysis.report import Evaluation
from sqltree.api.database import Table
from sqltree.api.scoring import conformed
from sqltree.engines.base import Workspace, by_column
from sqltree.errors import DataError, LimitError, warn, warn_of_unlabelled
from sqltree.limits import MAX_CLASSES
from sqltree.model import Feature, Model
from sqltree.queries import evaluation as queries
from sqltree.queries.scoring import end_nodes, spreads
from sqltree.wording.captions import deviation
from sqltree.wording.phrases import describe_levels
from sqltree.wording.reasons import describe_rules

__all__ = ["Evaluation", "evaluate", "report_unlabelled", "score"]


def evaluate(model: Model, source: Any) -> Evaluation:
    """The tree's metrics, and each leaf's figures, on a source that holds the target."""
    table = conformed(model, source, also=[model.target])
    rows = queries.observations(model, table.relation, None, table.engine.dialect)
    return (_evaluate_classifier if model.classes else _evaluate_regressor)(model, table, rows)


def score(model: Model, source: Any, sample_weight: str | None = None) -> float:
    """Accuracy, or R² for regression. `sample_weight` names a column."""
    weight = None if sample_weight is None else Feature(sample_weight, "float", categorical=False)
    table = conformed(model, source, also=[model.target, weight] if weight else [model.target])
    rows = queries.observations(model, table.relation, weight, table.engine.dialect)
    if weight:
        _check_weights(table, rows, weight)
    if not model.classes:
        return metrics.r2(_residuals(model, table, rows))
    with table.engine.workspace() as space:
        return metrics.accuracy(_tallies(model, table, space, _store_outcomes(model, table, space, rows)))


def _evaluate_classifier(model: Model, table: Table, rows: exp.Query) -> Evaluation:
    with table.engine.workspace() as space:
        outcomes = _store_outcomes(model, table, space, rows)
        tallies, rankings = _tallies(model, table, space, outcomes), _rankings(model, space, outcomes)
    reached, wrong = Counter[int](), Counter[int]()
    for tally in tallies:
        reached[tally.node] += int(tally.weight)
        wrong[tally.node] += int(tally.weight) * (tally.actual != tally.predicted)
    leaves = _leaves(model, reached, {node: wrong[node] / count for node, count in reached.items()})
    figures = metrics.classification(model.classes, tallies, rankings)
    return Evaluation(model, rows=reached.total(), **figures, leaves=leaves)


def _evaluate_regressor(model: Model, table: Table, rows: exp.Query) -> Evaluation:
    residuals = _residuals(model, table, rows)
    reached = {part.node: int(part.weight) for part in residuals}
    leaves = _leaves(model, reached, {part.node: metrics.rmse([part]) for part in residuals})
    return Evaluation(
        model,
        rows=sum(reached.values()),
        rmse=metrics.rmse(residuals),
        mae=metrics.mae(residuals),
        r2=metrics.r2(residuals),
        leaves=leaves,
    )


def _check_weights(table: Table, rows: exp.Query, weight: Feature) -> None:
    [(absent, least, greatest)] = table.engine.fetch(queries.weight_range(rows))
    if absent or (least is not None and not (least >= 0 and 0 < greatest < math.inf)):
        raise DataError(
            f"The weights in {weight.name!r} must be finite, not negative, not missing and not all 0. "
            "Mend them, or leave those rows out."
        )


def _store_outcomes(model: Model, table: Table, space: Workspace, rows: exp.Query) -> exp.Table:
    outcomes = space.store(queries.outcomes(model, rows, table.engine.dialect), "outcomes")
    [(targets,)] = space.fetch(queries.distinct_targets(outcomes))
    if targets > len(model.classes) + MAX_CLASSES:
        raise LimitError(
            f"{model.target.name!r} has {targets:,} distinct values here, and the tree knows "
            f"{len(model.classes):,} classes. Check that this column holds the classes."
        )
    return outcomes


def _tallies(model: Model, table: Table, space: Workspace, outcomes: exp.Table) -> list[metrics.Tally]:
    engine, tallies, unlabelled = table.engine, [], 0
    kind = next(column.kind for column in table.columns if column.name == model.target.name)
    confusion = space.fetch(queries.confusion(model, outcomes, engine.dialect))
    for node, target, number, mixed, count, weight in confusion:
        if target is None:
            unlabelled += int(count)
            continue
        actual = engine.value(target, kind or "text") if number == queries.UNSEEN else model.classes[number]
        predicted = model.prediction(node) if mixed is None else model.classes[mixed]
        tallies.append(metrics.Tally(node, actual, predicted, weight))
    report_unlabelled(model.target.name, unlabelled, any_left=bool(tallies))
    if unseen := metrics.unseen_classes(model.classes, tallies):
        warn(
            f"{model.target.name!r} has classes that the tree was not trained on: "
            f"{describe_levels(unseen, model.target.kind)}. Their rows count as wrong."
        )
    return tallies


def _rankings(model: Model, space: Workspace, outcomes: exp.Table) -> dict[int, metrics.Ranking]:
    if spreads(model):
        chances = queries.mixed_chances(model, outcomes)
    else:
        known = [(i, k, p) for i in end_nodes(model) for k, p in enumerate(model.tree.probabilities[i]) if p]
        chances = queries.node_chances(outcomes, space.engine.constants(by_column("node k p", known)))
    return {k: metrics.Ranking(*sums) for k, *sums in space.fetch(queries.ranking(chances))}


def _residuals(model: Model, table: Table, rows: exp.Query) -> list[metrics.Residuals]:
    ends, nodes = end_nodes(model), model.tree.nodes
    means = table.engine.constants({"node": ends, "mean": [float(nodes[i].value[0]) for i in ends]})
    fetched = table.engine.fetch(queries.residual_sums(rows, means))
    residuals = [metrics.Residuals(i, nodes[i].value[0], *sums) for i, _, *sums in fetched if sums[0]]
    report_unlabelled(
        model.target.name, sum(unlabelled for _, unlabelled, *_ in fetched), any_left=bool(residuals)
    )
    if any(math.isinf(part.lowest) or math.isinf(part.highest) for part in residuals):
        raise DataError(f"The target {model.target.name!r} holds an infinite value. Leave those rows out.")
    return residuals


def report_unlabelled(name: str, count: int, any_left: bool) -> None:
    if not any_left:
        raise DataError(f"No row has a value of {name!r} to compare with. Give rows whose target is known.")
    if count:
        warn_of_unlabelled(name, count)


def _leaves(model: Model, reached: Mapping[int, int], errors: Mapping[int, float]) -> pd.DataFrame:
    """Every leaf, and any inner node at which a row stopped."""
    tree, rules = model.tree, describe_rules(model)
    return pd.DataFrame(
        {
            "leaf": i,
            "prediction": model.prediction(i),
            "training_rows": tree.nodes[i].rows,
            "training_error": _training_error(model, i),
            "rows": reached.get(i, 0),
            "error": errors.get(i, math.nan),
            "reason": rules[i],
        }
        for i in sorted({*tree.leaves, *reached})
    )


def _training_error(model: Model, index: int) -> float:
    if not model.tree.nodes[index].weight:
        return math.nan
    return 1 - max(model.tree.probabilities[index]) if model.classes else deviation(model, index)
