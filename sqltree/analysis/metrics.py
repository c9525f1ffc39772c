"""Computes metrics from the sums that an engine gives, as scikit-learn defines them."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from sqltree.model import Value
from sqltree.queries.metric_sums import LEAST_PROBABILITY


class Tally(NamedTuple):
    """One cell of a node's confusion matrix."""

    node: int
    actual: Value
    predicted: Value
    weight: float


class Ranking(NamedTuple):
    """One class's sums over the rows that give it a probability above 0."""

    own: float = 0.0
    others: float = 0.0
    inversions: float = 0.0
    log_loss: float = 0.0


class Residuals(NamedTuple):
    """The sums for one node's rows: their weight, the range of their targets, and their residuals."""

    node: int
    prediction: float
    weight: float
    lowest: float
    highest: float
    signed: float
    absolute: float
    squared: float


def accuracy(tallies: Sequence[Tally]) -> float:
    right = math.fsum(tally.weight for tally in tallies if tally.actual == tally.predicted)
    return right / math.fsum(tally.weight for tally in tallies)


def unseen_classes(classes: Sequence[Value], tallies: Sequence[Tally]) -> list[Any]:
    unseen: set[Any] = {tally.actual for tally in tallies} - set(classes)
    return sorted(unseen)


def classification(
    classes: Sequence[Value], tallies: Sequence[Tally], rankings: Mapping[int, Ranking]
) -> dict[str, Any]:
    """Compute a classifier's metrics: those of the second of two classes, or else the macro average."""
    matrix = _confusion_matrix([*classes, *unseen_classes(classes, tallies)], tallies)
    actual, predicted, right = matrix.sum(axis=1), matrix.sum(axis=0), np.diag(matrix)
    rows = int(actual.sum())
    aucs = [_auc(rankings.get(k, Ranking()), own, rows - own) for k, own in enumerate(actual)]
    per_class = pd.DataFrame(
        {
            "rows": actual,
            "precision": right / predicted,
            "recall": right / actual,
            "f1": 2 * right / (actual + predicted),
            "auc": aucs[: len(classes)] + [math.nan] * (len(matrix) - len(classes)),
        }
    ).rename_axis("class")
    averaged = per_class.iloc[[1]] if len(classes) == 2 else per_class.dropna(subset="f1")
    sure_misses = rows - sum(ranking.own for ranking in rankings.values())
    ranked_loss = math.fsum(ranking.log_loss for ranking in rankings.values())
    loss = ranked_loss - sure_misses * math.log(LEAST_PROBABILITY)
    return {
        "accuracy": accuracy(tallies),
        **{name: float(averaged[name].fillna(0).mean()) for name in ("precision", "recall", "f1")},
        "auc": float(averaged["auc"].mean()),
        "log_loss": loss / rows,
        "per_class": per_class,
        "confusion_matrix": matrix,
    }


def rmse(parts: Sequence[Residuals]) -> float:
    return math.sqrt(math.fsum(part.squared for part in parts) / _weight(parts))


def mae(parts: Sequence[Residuals]) -> float:
    return math.fsum(part.absolute for part in parts) / _weight(parts)


def r2(parts: Sequence[Residuals]) -> float:
    """Compute R². If the target is constant, it is 1 for a perfect prediction and 0 for any other."""
    # Means are measured from one prediction, so that a target far from zero loses no digits.
    means = [part.prediction - parts[0].prediction + part.signed / part.weight for part in parts]
    overall = math.fsum(part.weight * mean for part, mean in zip(parts, means, strict=True)) / _weight(parts)
    within = math.fsum(part.squared - part.signed**2 / part.weight for part in parts)
    between = math.fsum(part.weight * (mean - overall) ** 2 for part, mean in zip(parts, means, strict=True))
    unexplained = math.fsum(part.squared for part in parts)
    if min(part.lowest for part in parts) == max(part.highest for part in parts) or within + between <= 0:
        return float(unexplained == 0)
    return 1 - unexplained / (within + between)


def _weight(parts: Sequence[Residuals]) -> float:
    return math.fsum(part.weight for part in parts)


def _confusion_matrix(labels: list[Value], tallies: Sequence[Tally]) -> pd.DataFrame:
    positions = {label: position for position, label in enumerate(labels)}
    counts = np.zeros((len(labels), len(labels)), dtype=np.int64)
    for tally in tallies:
        counts[positions[tally.actual], positions[tally.predicted]] += int(tally.weight)
    return pd.DataFrame(
        counts, index=pd.Index(labels, name="actual"), columns=pd.Index(labels, name="predicted")
    )


def _auc(ranking: Ranking, own: int, others: int) -> float:
    """Compute one class's AUC against the rest. Rows with probability 0 tie for last."""
    if not own or not others:
        return math.nan
    last_inversions = (own - ranking.own) * (ranking.others + (others - ranking.others) / 2)
    return 1 - (ranking.inversions + last_inversions) / own / others
