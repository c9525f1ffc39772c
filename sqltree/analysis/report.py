"""The result of `evaluate`: its figures by name, and a report to read."""

import math
from collections.abc import Iterator, Mapping
from html import escape
from typing import Any

import pandas as pd

from sqltree.display.text import aligned
from sqltree.errors import suggest
from sqltree.model import NamedTree, Value
from sqltree.wording import captions
from sqltree.wording.phrases import (
    counted,
    describe_amount,
    describe_prediction,
    describe_rows,
    describe_value,
)

# A confusion matrix of more classes than this fits no screen, so the commonest mistakes stand for it.
MOST_CLASSES_ACROSS = 10
MOST_MISTAKES = 10

# A prompt or a notebook shows this many leaves; `print` shows them all.
MOST_LEAVES_SHOWN = 20


class Evaluation(Mapping[str, Any]):
    """A tree's figures on one table. Each is an attribute and a key: `result.rows`, `result["rows"]`.

    Every tree has `rows` and `leaves`. A classifier adds `accuracy`, `precision`, `recall`, `f1`, `log_loss`,
    `auc`, `per_class` and `confusion_matrix`; a regressor adds `rmse`, `mae` and `r2`.
    """

    def __init__(self, tree: NamedTree, **figures: Any) -> None:
        self._tree, self._figures = tree, figures

    def __getitem__(self, name: str) -> Any:
        if name not in self._figures:
            raise KeyError(self._unknown(name))
        return self._figures[name]

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        if name not in self._figures:
            raise AttributeError(self._unknown(name))
        return self._figures[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._figures)

    def __len__(self) -> int:
        return len(self._figures)

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self._figures]

    def __str__(self) -> str:
        return self._report(len(self.leaves))

    def __repr__(self) -> str:
        return self._report(MOST_LEAVES_SHOWN)

    def _repr_html_(self) -> str:
        return f"<pre>{escape(repr(self))}</pre>"

    def _unknown(self, name: str) -> str:
        task = "classification" if self._tree.classes else "regression"
        return f"An evaluation of {task} has no {name!r}. {suggest(name, self._figures)}"

    def _report(self, most_leaves: int) -> str:
        tree = self._tree
        title = f"{captions.subject(tree)}, on {counted(self.rows, 'row', 'rows')}"
        parts = _classification(tree, self) if tree.classes else [_regression(self)]
        return "\n\n".join(filter(None, [title, *parts, _leaves(tree, self.leaves, most_leaves)]))


def _regression(result: Evaluation) -> str:
    errors = [["RMSE", describe_amount(result.rmse)], ["MAE", describe_amount(result.mae)]]
    return aligned([*errors, ["R²", _figure(result.r2)]])


def _classification(tree: NamedTree, result: Evaluation) -> list[str]:
    binary = len(tree.classes) == 2
    scope = f"of {_class_name(tree, tree.classes[1])}" if binary else "mean of the classes"
    commonest = result.per_class["rows"].max() / result.rows
    metrics = [
        ["accuracy", _figure(result.accuracy), f"the commonest class alone gets {_figure(commonest)}"],
        ["precision", _figure(result.precision), scope],
        ["recall", _figure(result.recall), scope],
        ["F1", _figure(result.f1), scope],
        ["AUC", _figure(result.auc), scope],
        ["log loss", _figure(result.log_loss), ""],
    ]
    by_class = [
        [_class_name(tree, label), describe_rows(rows), *map(_figure, figures)]
        for label, rows, *figures in result.per_class.itertuples()
    ]
    confusion = _matrix if len(tree.classes) <= MOST_CLASSES_ACROSS else _mistakes
    return [
        aligned(metrics, left={0, 2}),
        aligned([["class", "rows", "precision", "recall", "F1", "AUC"], *by_class]),
        confusion(tree, result.confusion_matrix),
    ]


def _matrix(tree: NamedTree, matrix: pd.DataFrame) -> str:
    lines = [
        [_class_name(tree, label), *map(describe_rows, counts[: len(tree.classes)])]
        for label, *counts in matrix.itertuples()
    ]
    return aligned([["actual ↓  predicted →", *captions.class_names(tree)], *lines])


def _mistakes(tree: NamedTree, matrix: pd.DataFrame) -> str:
    names, counts = [_class_name(tree, label) for label in matrix.index], matrix.to_numpy()
    wrong = sorted((-counts[a, p], a, p) for a, p in zip(*counts.nonzero(), strict=True) if a != p)
    lines = [[names[a], names[p], describe_rows(counts[a, p])] for _, a, p in wrong[:MOST_MISTAKES]]
    return aligned([["commonest mistakes", "taken for", "rows"], *lines], left={0, 1}) if lines else ""


def _leaves(tree: NamedTree, leaves: pd.DataFrame, most: int) -> str:
    error, describe = ("error", _figure) if tree.classes else ("RMSE", _amount)
    lines = [["leaf", "prediction", "training rows", error, "  rows here", error, "rule"]]
    for leaf in leaves.nlargest(most, "rows").sort_index().to_dict("records"):
        training = [describe_rows(leaf["training_rows"]), describe(leaf["training_error"])]
        here = [describe_rows(leaf["rows"]), describe(leaf["error"])]
        prediction = describe_prediction(tree, leaf["leaf"])
        lines.append([str(leaf["leaf"]), prediction, *training, *here, leaf["reason"]])
    rest = len(leaves) - most
    note = f"\n... and {counted(rest, 'smaller leaf', 'smaller leaves')}, in .leaves" if rest > 0 else ""
    return aligned(lines, left={1, 6}) + note


def _class_name(tree: NamedTree, label: Value) -> str:
    name = describe_value(label, tree.target.kind)
    return name if label in tree.classes else f"{name} (new)"


def _figure(value: float) -> str:
    return "-" if math.isnan(value) else f"{value:.3f}"


def _amount(value: float) -> str:
    return "-" if math.isnan(value) else describe_amount(value)
