"""ID3, C4.5, CART and the ensembles as records, and the parameters that adjust them."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any, Literal

from sqltree import terms
from sqltree.errors import ParameterError, suggest
from sqltree.parameters import check_range, plain

Task = Literal["classification", "regression"]

# C4.5 counts numbers this close as equal.
C45_MARGIN = 1e-6

# prune="auto" grows two trees for each fold, and more folds gain it nothing.
MAX_AUTO_FOLDS = 4

_HOLDOUT = ("reduced_error", "early_stopping")


@dataclass(frozen=True)
class Algorithm:
    """An algorithm's rules and parameters. Training reads these, and never asks for its name."""

    criterion: Literal["gini", "entropy", "log_loss", "squared_error", "poisson"] = "gini"
    by_gain_ratio: bool = False
    categorical_split: Literal["subset", "one_vs_rest", "multiway"] = "subset"
    thresholds: Literal["midpoint", "observed"] | None = "midpoint"
    missing: Literal["learn", "surrogate", "spread", "stop"] = "learn"
    min_gain: float | None = None  # for each unit of weight; None also allows a split that gains nothing
    collapses: bool = False
    prune: Literal["auto", "cv", "cv_1se", "reduced_error", "early_stopping", "pessimistic"] | None = None
    ensemble: Literal["forest", "boosting"] | None = None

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
    min_weight_fraction_leaf: float = 0.0
    max_features: float | Literal["sqrt", "log2"] | None = None
    prune_metric: Literal["error", "brier", "log_loss"] = "error"
    shrinkage: float = 0
    positive_class: Any = None
    decision_threshold: float | None = None
    monotonic_cst: Any = None
    ordinal_features: Any = None
    first_splits: Any = None
    segment_by: str | None = None

    n_estimators: int = 1
    bootstrap: bool = False
    loss: Literal["log_loss", "squared_error", "poisson"] | None = None
    learning_rate: float = 0.1
    l2_regularization: float = 0.0
    n_iter_no_change: int | None = None

    @property
    def follows_rpart(self) -> bool:
        """Whether a gain must be above zero, and a value at the threshold goes right, as in rpart."""
        return self.missing == "surrogate" or self.cp is not None

    @property
    def cross_validates(self) -> bool:
        return self.prune in ("auto", "cv", "cv_1se")

    @property
    def validates(self) -> bool:
        return self.prune in _HOLDOUT

    @property
    def holds_out(self) -> bool:
        """Whether some of the training rows are set aside to validate on."""
        return self.validates and self.validation_fraction > 0

    @property
    def folds(self) -> int:
        """The number of folds to deal the rows into."""
        if not self.cross_validates:
            return 0
        return min(int(self.cv), MAX_AUTO_FOLDS) if self.prune == "auto" else int(self.cv)

    @property
    def is_constrained(self) -> bool:
        """Whether more than the size of its children can rule a split out."""
        limits = (self.monotonic_cst, self.first_splits, self.max_features, self.min_weight_fraction_leaf)
        return any(limits) or self.varies_min_leaf or self.criterion == "poisson"

    @property
    def varies_min_leaf(self) -> bool:
        """Whether the trees of one fit can differ in the fewest rows that a leaf may have."""
        return self.prune == "auto" or bool(self.segment_by and isinstance(self.min_samples_leaf, float))

    def min_leaf_rows(self, rows: int) -> int:
        """Give the fewest rows that a leaf may have, in a table of so many."""
        return _in_rows(self.min_samples_leaf, rows)

    def sample_rows(self, rows: int) -> int:
        """Give the number of rows to grow on, in a table of so many."""
        return min(_in_rows(self.max_samples or rows, rows), rows)

    def sample_share(self, rows: float) -> float:
        """Give the share of so many rows that each tree of an ensemble draws."""
        wanted = self.max_samples or 1.0
        return min(wanted / rows if isinstance(wanted, int) else wanted, 1.0)

    def drawn_features(self, features: int) -> int:
        """Give the number of features that each node draws, of so many."""
        wanted = self.max_features or features
        if isinstance(wanted, str):
            wanted = int(math.sqrt(features) if wanted == "sqrt" else math.log2(features))
        return min(max(wanted if isinstance(wanted, int) else int(wanted * features), 1), features)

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

_LIMITS = ("min_samples_split", "min_samples_leaf", "max_leaf_nodes", "max_bins")
_STEERING = ("min_weight_fraction_leaf", "max_features", "monotonic_cst", "ordinal_features")
_ONE_TREE = ("prune_metric", "shrinkage", "first_splits", "segment_by")
_EVENT = ("positive_class", "decision_threshold")
_LATER = ("max_samples", "random_state", *_STEERING, *_ONE_TREE, *_EVENT)

_CART = (*_COMMON, *_LIMITS, *_STEERING, *_ONE_TREE, "criterion", "missing", "categorical_split", "cp", "cv")
_CART_CHOICES: dict[str, tuple[str | None, ...]] = {
    "missing": ("learn", "surrogate"),
    "categorical_split": ("subset", "one_vs_rest"),
    "prune": (None, "auto", "cv", "cv_1se", *_HOLDOUT),
}
_IMPURITIES = ("gini", "entropy", "log_loss")
_ERRORS = ("squared_error", "poisson")

_ENSEMBLE = (
    *_LIMITS,
    *_STEERING,
    "n_estimators",
    "max_depth",
    "min_impurity_decrease",
    "categorical_features",
    "max_samples",
    "random_state",
)
_FOREST = (*_ENSEMBLE, "criterion", "bootstrap")
_BOOSTING = (
    *_ENSEMBLE,
    "loss",
    "learning_rate",
    "l2_regularization",
    "n_iter_no_change",
    "validation_fraction",
)

_A_FOREST = Algorithm(ensemble="forest", n_estimators=100, bootstrap=True, max_depth=12, min_samples_leaf=3)
_A_BOOSTING = Algorithm(
    ensemble="boosting",
    n_estimators=100,
    max_depth=6,
    max_leaf_nodes=31,
    min_samples_leaf=20,
    l2_regularization=5.0,
    validation_fraction=0.1,
)

LEARNERS: Mapping[tuple[str, Task], Learner] = {
    ("cart", "classification"): Learner(
        Algorithm(criterion="gini", max_depth=8),
        (*_CART, *_EVENT, "class_weight"),
        {**_CART_CHOICES, "criterion": _IMPURITIES, "prune_metric": ("error", "brier", "log_loss")},
    ),
    ("cart", "regression"): Learner(
        Algorithm(criterion="squared_error", max_depth=8),
        _CART,
        {**_CART_CHOICES, "criterion": _ERRORS, "prune_metric": ("error",)},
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
    ("forest", "classification"): Learner(
        replace(_A_FOREST, max_features="sqrt"),
        (*_FOREST, *_EVENT, "class_weight"),
        {"criterion": _IMPURITIES},
    ),
    ("forest", "regression"): Learner(
        replace(_A_FOREST, criterion="squared_error", max_features=0.5), _FOREST, {"criterion": _ERRORS}
    ),
    ("boosting", "classification"): Learner(
        replace(_A_BOOSTING, loss="log_loss"), (*_BOOSTING, *_EVENT, "class_weight"), {"loss": ("log_loss",)}
    ),
    ("boosting", "regression"): Learner(
        replace(_A_BOOSTING, loss="squared_error"), _BOOSTING, {"loss": _ERRORS}
    ),
}


def learner_for(name: str, task: Task) -> Learner:
    names = dict.fromkeys(known for known, _ in LEARNERS)
    if name not in names:
        raise ParameterError(f"There is no algorithm {name!r}. {suggest(name, names)}")
    if (name, task) not in LEARNERS:
        raise ParameterError(f"{name} does not do {task}. Use cart.")
    return LEARNERS[name, task]


def regression_setting(parameters: Mapping[str, Any]) -> str | None:
    """Name the parameter, if any, that asks for an error of amounts, such as the Poisson deviance."""
    return next((key for key in ("criterion", "loss") if parameters.get(key) in _ERRORS), None)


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
        else:
            check_range(key, value)
    algorithm = replace(learner.defaults, **{key: plain(value) for key, value in parameters.items()})
    _check_together(algorithm)
    return algorithm


def recorded(name: str, task: Task, algorithm: Algorithm) -> dict[str, Any]:
    """Give the parameters that a model file names.

    Those that format 1 lacks are left out at their defaults, so that an old tree's line stays as it was.
    """
    learner = learner_for(name, task)
    return {
        key: getattr(algorithm, key)
        for key in learner.parameters
        if algorithm.ensemble
        or key not in _LATER
        or getattr(algorithm, key) != getattr(learner.defaults, key)
    }


def _check_together(algorithm: Algorithm) -> None:
    """Refuse parameters that cannot be used together."""
    name, setting, is_auto = terms.parameter, terms.setting, algorithm.prune == "auto"
    clashes = [
        (
            algorithm.monotonic_cst and algorithm.missing == "surrogate",
            (name("monotonic_cst"), setting("missing", "surrogate")),
            "a surrogate could send a row against the order",
        ),
        (
            algorithm.segment_by and algorithm.max_samples,
            (name("segment_by"), name("max_samples")),
            "the sample is of the whole table",
        ),
        (
            algorithm.segment_by and algorithm.class_weight == "balanced",
            (name("segment_by"), setting("class_weight", "balanced")),
            "each segment would need weights of its own",
        ),
        (is_auto and algorithm.shrinkage, (setting("prune", "auto"), name("shrinkage")), "it chooses that"),
        (is_auto and algorithm.cp is not None, (setting("prune", "auto"), name("cp")), "it chooses the size"),
    ]
    for is_clash, (first, second), reason in clashes:
        if is_clash:
            raise ParameterError(f"{first} does not go with {second}: {reason}. Leave one out.")
    if len(algorithm.first_splits or ()) > (algorithm.max_depth or math.inf):
        raise ParameterError(
            f"{name('first_splits')} has more levels than {name('max_depth')} allows. Raise it."
        )
