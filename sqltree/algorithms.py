"""ID3, C4.5 and CART as records, and the parameters that adjust them."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields, replace
from numbers import Integral, Real
from typing import Any, Literal

from sqltree import terms
from sqltree.errors import ParameterError, suggest
from sqltree.limits import MAX_BINS, MAX_FOLDS

Task = Literal["classification", "regression"]

# C4.5 counts numbers this close as equal.
C45_MARGIN = 1e-6

_HOLDOUT = ("reduced_error", "early_stopping")


@dataclass(frozen=True)
class Algorithm:
    """An algorithm's rules and parameters. Training reads these, and never asks for its name."""

    criterion: Literal["gini", "entropy", "squared_error"] = "gini"
    by_gain_ratio: bool = False
    categorical_split: Literal["subset", "one_vs_rest", "multiway"] = "subset"
    thresholds: Literal["midpoint", "observed"] | None = "midpoint"
    missing: Literal["learn", "surrogate", "spread", "stop"] = "learn"
    min_gain: float | None = None  # for each unit of weight; None also allows a split that gains nothing
    collapses: bool = False
    prune: Literal["cv", "cv_1se", "reduced_error", "early_stopping", "pessimistic"] | None = None

    max_depth: int | None = None
    min_samples_split: float = 2
    min_samples_leaf: float = 1
    min_cases: float = 0
    max_leaf_nodes: int | None = None
    min_impurity_decrease: float = 0.0
    max_bins: int | Literal["auto"] | None = "auto"
    categorical_features: Any = None
    class_weight: Any = None
    cp: float | None = None
    ccp_alpha: float = 0.0
    cv: int | str = 10
    validation_fraction: float = 0.25
    confidence: float = 0.25
    subtree_raising: bool = True
    max_samples: float | None = None
    random_state: int | None = None

    @property
    def follows_rpart(self) -> bool:
        """Whether a gain must be above zero, and a value at the threshold goes right, as in rpart."""
        return self.missing == "surrogate" or self.cp is not None

    @property
    def cross_validates(self) -> bool:
        return self.prune in ("cv", "cv_1se")

    @property
    def validates(self) -> bool:
        return self.prune in _HOLDOUT

    @property
    def holds_out(self) -> bool:
        """Whether some of the training rows are set aside to validate on."""
        return self.validates and self.validation_fraction > 0

    def min_leaf_rows(self, rows: int) -> int:
        """Give the fewest rows that a leaf may have, in a table of so many."""
        return _in_rows(self.min_samples_leaf, rows)

    def sample_rows(self, rows: int) -> int:
        """Give the number of rows to grow on, in a table of so many."""
        return min(_in_rows(self.max_samples or rows, rows), rows)

    def min_split_rows(self, rows: int) -> int:
        """Give the fewest rows that a node needs to split, in a table of so many."""
        return max(_in_rows(self.min_samples_split, rows), 2 * self.min_leaf_rows(rows))


def _in_rows(size: float, rows: int) -> int:
    return size if isinstance(size, int) else math.ceil(size * rows)


@dataclass(frozen=True)
class Learner:
    """An algorithm as users meet it: its defaults, the parameters it takes, and their choices."""

    defaults: Algorithm
    parameters: tuple[str, ...]
    choices: Mapping[str, tuple[str | None, ...]] = field(default_factory=dict)


_COMMON = (
    "max_depth",
    "min_impurity_decrease",
    "ccp_alpha",
    "categorical_features",
    "prune",
    "validation_fraction",
    "max_samples",
    "random_state",
)

# A model file names these only if they are set, so that other trees keep the bytes that they have always had.
RECORDED_IF_SET = ("max_samples", "random_state")
_CART = (
    *_COMMON,
    "criterion",
    "min_samples_split",
    "min_samples_leaf",
    "max_leaf_nodes",
    "max_bins",
    "missing",
    "categorical_split",
    "cp",
    "cv",
)
_CART_CHOICES: dict[str, tuple[str | None, ...]] = {
    "missing": ("learn", "surrogate"),
    "categorical_split": ("subset", "one_vs_rest"),
    "prune": (None, "cv", "cv_1se", *_HOLDOUT),
}

LEARNERS: Mapping[tuple[str, Task], Learner] = {
    ("cart", "classification"): Learner(
        Algorithm(criterion="gini", max_depth=8),
        (*_CART, "class_weight"),
        {**_CART_CHOICES, "criterion": ("gini", "entropy")},
    ),
    ("cart", "regression"): Learner(
        Algorithm(criterion="squared_error", max_depth=8),
        _CART,
        {**_CART_CHOICES, "criterion": ("squared_error",)},
    ),
    ("c45", "classification"): Learner(
        Algorithm(
            criterion="entropy",
            by_gain_ratio=True,
            categorical_split="multiway",
            thresholds="observed",
            missing="spread",
            min_cases=2,
            collapses=True,
            prune="pessimistic",
        ),
        (*_COMMON, "max_bins", "min_cases", "confidence", "subtree_raising"),
        {"prune": (None, "pessimistic", *_HOLDOUT)},
    ),
    ("id3", "classification"): Learner(
        Algorithm(
            criterion="entropy", categorical_split="multiway", thresholds=None, missing="stop", min_gain=1e-6
        ),
        _COMMON,
        {"prune": (None, *_HOLDOUT)},
    ),
}


def _whole(value: Any, least: int, most: float = math.inf) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool) and least <= int(value) <= most


def _number(value: Any, least: float = 0.0, most: float = 1e308) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and least <= float(value) <= most


def _share(value: Any) -> bool:
    return _number(value, most=1) and not isinstance(value, Integral) and value > 0


def _names(value: Any) -> bool:
    return hasattr(value, "__len__") and all(isinstance(name, str) or _whole(name, 0) for name in value)


def _class_weights(value: Any) -> bool:
    return isinstance(value, Mapping) and all(map(_number, value.values()))


_RANGES: Mapping[str, tuple[Callable[[Any], bool], str]] = {
    "max_depth": (lambda v: v is None or _whole(v, 1), "a whole number from 1, or {none}"),
    "min_samples_split": (lambda v: _whole(v, 2) or _share(v), "a whole number from 2, or a share up to 1.0"),
    "min_samples_leaf": (
        lambda v: _whole(v, 1) or (_share(v) and v < 1),
        "a whole number from 1, or a share below 1.0",
    ),
    "min_cases": (lambda v: _number(v) and v > 0, "a number above 0"),
    "max_leaf_nodes": (lambda v: v is None or _whole(v, 2), "a whole number from 2, or {none}"),
    "min_impurity_decrease": (_number, "a number from 0"),
    "max_bins": (
        lambda v: v in ("auto", None) or _whole(v, 2, MAX_BINS),
        f"'auto', {{none}}, or 2 to {MAX_BINS}",
    ),
    "categorical_features": (lambda v: v is None or _names(v), "a list of column names, 'all' or {none}"),
    "class_weight": (
        lambda v: v in ("balanced", None) or _class_weights(v),
        "'balanced', {weights}, or {none}",
    ),
    "cp": (lambda v: v is None or _number(v, least=-1), "a number from 0 (or -1, to cut nothing), or {none}"),
    "ccp_alpha": (_number, "a number from 0"),
    "cv": (
        lambda v: isinstance(v, str) or _whole(v, 2, MAX_FOLDS),
        f"2 to {MAX_FOLDS} folds, or a column's name",
    ),
    "validation_fraction": (lambda v: _share(v) and v < 1, "a share between 0 and 1"),
    "confidence": (lambda v: _share(v) and v <= 0.5, "a share above 0, up to 0.5"),
    "max_samples": (
        lambda v: v is None or _whole(v, 1) or _share(v),
        "a whole number from 1, a share up to 1.0, or {none}",
    ),
    "random_state": (lambda v: v is None or _whole(v, 0, 2**32 - 1), "a whole number from 0, or {none}"),
    "subtree_raising": (lambda v: v in (True, False), "True or False"),
}


def learner_for(name: str, task: Task) -> Learner:
    names = dict.fromkeys(known for known, _ in LEARNERS)
    if name not in names:
        raise ParameterError(f"There is no algorithm {name!r}. {suggest(name, names)}")
    if (name, task) not in LEARNERS:
        raise ParameterError(f"{name} does not do {task}. Use cart.")
    return LEARNERS[name, task]


def configure(name: str, task: Task, parameters: Mapping[str, Any]) -> Algorithm:
    """Check a user's parameters, and make the algorithm's record with them."""
    learner = learner_for(name, task)
    for key, value in parameters.items():
        if key not in learner.parameters:
            elsewhere = key in {known.name for known in fields(Algorithm)}
            remedy = "Leave it out." if elsewhere else suggest(key, learner.parameters)
            what = terms.either(f"parameter {key!r}", f"flag {terms.flag(key)}")
            raise ParameterError(f"{name} for {task} has no {what}. {remedy}")
        if key in learner.choices:
            if not isinstance(value, str | None) or value not in learner.choices[key]:
                remedy = suggest(value, filter(None, learner.choices[key]))
                raise ParameterError(
                    f"{terms.parameter(key)} cannot be {value!r} in {name} for {task}. {remedy}"
                )
        elif not _RANGES[key][0](value):
            words = {
                "none": terms.either("None", "none"),
                "weights": terms.either(
                    "a dict from class to a weight from 0", "weights from 0 as in yes=5,no=1"
                ),
            }
            allowed = _RANGES[key][1].format(**words)
            raise ParameterError(f"{terms.parameter(key)} must be {allowed}, not {value!r}.")
    return replace(learner.defaults, **{key: _plain(value) for key, value in parameters.items()})


def _plain(value: Any) -> Any:
    """Turn NumPy's numbers and arrays into Python's own, for SQL and for the model file."""
    if isinstance(value, Mapping):
        return {_plain(key): _plain(item) for key, item in value.items()}
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, set | frozenset):
        return sorted(value)
    return [_plain(item) for item in value] if isinstance(value, list | tuple) else value
