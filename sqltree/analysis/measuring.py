"""Measures a tree on a table. The engine counts, and only sums by node and class come back.

`rows` is a query from `metric_sums.observations`, and `kind` is that of the table's own target column.
"""

import math
from collections import Counter
from collections.abc import Mapping

import pandas as pd
from sqlglot import exp

from sqltree.analysis import metrics
from sqltree.analysis.report import Evaluation
from sqltree.engines.base import Engine, Workspace, by_column
from sqltree.errors import DataError, LimitError, warn, warn_of_unlabelled
from sqltree.limits import MAX_CLASSES
from sqltree.model import Feature, Kind, NamedTree
from sqltree.queries import metric_sums as queries
from sqltree.queries.expressions import end_nodes, spreads
from sqltree.sql.build import Relation, as_query
from sqltree.wording.captions import deviation
from sqltree.wording.phrases import describe_levels
from sqltree.wording.reasons import describe_rules


def score(tree: NamedTree, engine: Engine, rows: exp.Query, kind: Kind) -> float:
    """Compute the accuracy, or R² for regression."""
    if not tree.classes:
        return metrics.r2(_residuals(tree, engine, rows))
    with engine.workspace() as space:
        return metrics.accuracy(_tallies(tree, space, _outcomes(tree, space, rows), kind))


def evaluate_classifier(tree: NamedTree, engine: Engine, rows: exp.Query, kind: Kind) -> Evaluation:
    with engine.workspace() as space:
        outcomes = _outcomes(tree, space, rows)
        tallies, rankings = _tallies(tree, space, outcomes, kind), _rankings(tree, space, outcomes)
    reached, wrong = Counter[int](), Counter[int]()
    for tally in tallies:
        reached[tally.node] += int(tally.weight)
        wrong[tally.node] += int(tally.weight) * (tally.actual != tally.predicted)
    leaves = _leaves(tree, reached, {node: wrong[node] / count for node, count in reached.items()})
    figures = metrics.classification(tree.classes, tallies, rankings)
    return Evaluation(tree, rows=reached.total(), **figures, leaves=leaves)


def evaluate_regressor(tree: NamedTree, engine: Engine, rows: exp.Query) -> Evaluation:
    residuals = _residuals(tree, engine, rows)
    reached = {part.node: int(part.weight) for part in residuals}
    leaves = _leaves(tree, reached, {part.node: metrics.rmse([part]) for part in residuals})
    figures = {"rmse": metrics.rmse(residuals), "mae": metrics.mae(residuals), "r2": metrics.r2(residuals)}
    return Evaluation(tree, rows=sum(reached.values()), **figures, leaves=leaves)


def check_weights(engine: Engine, rows: exp.Query, weight: Feature) -> None:
    [(absent, least, greatest)] = engine.fetch(queries.weight_range(rows), "Check the weights.")
    if absent or (least is not None and not (least >= 0 and 0 < greatest < math.inf)):
        raise DataError(
            f"The weights in {weight.name!r} must be finite, not negative, not missing and not all 0. "
            "Mend them, or leave those rows out."
        )


def _outcomes(tree: NamedTree, space: Workspace, rows: exp.Query) -> Relation:
    """Group the rows by leaf and class. Only DuckDB stores the groups; elsewhere each use is a scan."""
    outcomes: Relation = queries.outcomes(tree, rows, space.engine.dialect)
    if space.engine.stores_rows:
        outcomes = space.store(as_query(outcomes), "outcomes", "Count the rows by leaf and actual class.")
    [(targets,)] = space.fetch(queries.distinct_targets(outcomes), "Count the actual classes.")
    if targets > len(tree.classes) + MAX_CLASSES:
        raise LimitError(
            f"{tree.target.name!r} has {targets:,} distinct values here, and the tree knows "
            f"{len(tree.classes):,} classes. Check that this column holds the classes."
        )
    return outcomes


def _tallies(tree: NamedTree, space: Workspace, outcomes: Relation, kind: Kind) -> list[metrics.Tally]:
    engine, tallies, unlabelled = space.engine, [], 0
    confusion = queries.confusion(tree, outcomes, engine.dialect)
    for node, target, number, mixed, count, weight in space.fetch(confusion, "Count the predictions."):
        if target is None:
            unlabelled += int(count)
            continue
        actual = engine.value(target, kind) if number == queries.UNSEEN else tree.classes[number]
        predicted = tree.prediction(node) if mixed is None else tree.classes[mixed]
        tallies.append(metrics.Tally(node, actual, predicted, weight))
    report_unlabelled(tree.target.name, unlabelled, any_left=bool(tallies))
    if unseen := metrics.unseen_classes(tree.classes, tallies):
        warn(
            f"{tree.target.name!r} has classes that the tree was not trained on: "
            f"{describe_levels(unseen, tree.target.kind)}. Their rows count as wrong."
        )
    return tallies


def _rankings(tree: NamedTree, space: Workspace, outcomes: Relation) -> dict[int, metrics.Ranking]:
    if spreads(tree):
        candidates = queries.mixed_probabilities(tree, outcomes)
    else:
        known = [(i, k, p) for i in end_nodes(tree) for k, p in enumerate(tree.probabilities[i]) if p]
        candidates = queries.node_probabilities(
            outcomes, space.engine.constants(by_column("node k p", known))
        )
    fetched = space.fetch(queries.ranking(candidates), "Rank the rows by probability, for AUC and log loss.")
    return {k: metrics.Ranking(*sums) for k, *sums in fetched}


def _residuals(tree: NamedTree, engine: Engine, rows: exp.Query) -> list[metrics.Residuals]:
    ends = end_nodes(tree)
    means = engine.constants({"node": ends, "mean": [float(tree.means[i]) for i in ends]})
    fetched = engine.fetch(queries.residual_sums(rows, means), "Sum the errors by leaf.")
    residuals = [metrics.Residuals(i, tree.means[i], *sums) for i, _, *sums in fetched if sums[0]]
    report_unlabelled(
        tree.target.name, sum(unlabelled for _, unlabelled, *_ in fetched), any_left=bool(residuals)
    )
    if any(math.isinf(part.lowest) or math.isinf(part.highest) for part in residuals):
        raise DataError(f"The target {tree.target.name!r} holds an infinite value. Leave those rows out.")
    return residuals


def report_unlabelled(name: str, count: int, any_left: bool) -> None:
    if not any_left:
        raise DataError(f"No row has a value of {name!r} to compare with. Give rows whose target is known.")
    if count:
        warn_of_unlabelled(name, count)


def _leaves(tree: NamedTree, reached: Mapping[int, int], errors: Mapping[int, float]) -> pd.DataFrame:
    """Tabulate the figures of every leaf, and of any inner node at which a row stopped."""
    rules = describe_rules(tree)
    return pd.DataFrame(
        {
            "leaf": i,
            "prediction": tree.prediction(i),
            "training_rows": tree.nodes[i].rows,
            "training_error": _training_error(tree, i),
            "rows": reached.get(i, 0),
            "error": errors.get(i, math.nan),
            "reason": rules[i],
        }
        for i in sorted({*tree.leaves, *reached})
    )


def _training_error(tree: NamedTree, index: int) -> float:
    if not tree.nodes[index].weight:
        return math.nan
    return 1 - max(tree.probabilities[index]) if tree.classes else deviation(tree, index)
