"""The estimators of one tree, and their parameters. docs/reference.md describes each parameter."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from sqltree.estimators.estimator import TreeClassifier, TreeRegressor

Bins = int | Literal["auto"] | None
Draws = float | Literal["sqrt", "log2"] | None
Signs = Mapping[str, int] | Sequence[int] | None
Orders = Mapping[str, Sequence[Any]] | None
Holdout = Literal["reduced_error", "early_stopping"]


@dataclass(kw_only=True, eq=False, repr=False)
class _Parameters:
    max_depth: int | None = None
    min_impurity_decrease: float = 0.0
    ccp_alpha: float = 0.0
    categorical_features: Collection[str | int] | Literal["all"] | None = None
    validation_fraction: float = 0.25
    max_samples: float | None = None
    random_state: int | None = None


@dataclass(kw_only=True, eq=False, repr=False)
class _CartParameters(_Parameters):
    max_depth: int | None = 8
    min_samples_split: float = 2
    min_samples_leaf: float = 1
    max_leaf_nodes: int | None = None
    max_bins: Bins = "auto"
    missing: Literal["learn", "surrogate"] = "learn"
    categorical_split: Literal["subset", "one_vs_rest"] = "subset"
    cp: float | None = None
    prune: Literal["auto", "cv", "cv_1se"] | Holdout | None = None
    cv: Any = 10  # a number of folds, a column's name, or a scikit-learn splitter
    prune_metric: Literal["error", "brier", "log_loss"] = "error"
    shrinkage: float = 0
    min_weight_fraction_leaf: float = 0.0
    max_features: Draws = None
    monotonic_cst: Signs = None
    ordinal_features: Orders = None
    first_splits: Sequence[str | tuple[str, Any]] | None = None
    segment_by: str | None = None


@dataclass(kw_only=True, eq=False, repr=False)
class DecisionTreeClassifier(_CartParameters, TreeClassifier):
    """CART for classes: binary splits by Gini impurity or entropy, on numbers, dates and text as they are.

    Parameters with scikit-learn's names have its meanings, but `max_depth` is 8 unless given.

    >>> import sqltree
    >>> tree = sqltree.DecisionTreeClassifier(max_depth=2).fit("examples/penguins.csv", target="species")
    >>> tree.predict("examples/penguins.csv")[0]
    'Adelie'
    >>> tree.get_n_leaves()
    4
    """

    _algorithm = "cart"

    criterion: Literal["gini", "entropy", "log_loss"] = "gini"
    class_weight: Mapping[Any, float] | Literal["balanced"] | None = None
    positive_class: Any = None
    decision_threshold: float | None = None


@dataclass(kw_only=True, eq=False, repr=False)
class DecisionTreeRegressor(_CartParameters, TreeRegressor):
    """CART for a number: binary splits by squared error, and the mean in each leaf.

    Parameters with scikit-learn's names have its meanings, but `max_depth` is 8 unless given.

    >>> import sqltree
    >>> tree = sqltree.DecisionTreeRegressor(max_depth=1).fit([[1], [2], [8], [9]], [10, 20, 70, 80])
    >>> tree.predict([[0], [100]])
    array([15., 75.])
    """

    _algorithm = "cart"

    criterion: Literal["squared_error", "poisson"] = "squared_error"


@dataclass(kw_only=True, eq=False, repr=False)
class C45Classifier(_Parameters, TreeClassifier):
    """C4.5: splits by gain ratio, a branch for each level, and pessimistic pruning.

    A row with a missing value goes down every branch, in proportion to the training rows.

    >>> import sqltree
    >>> tree = sqltree.C45Classifier().fit([["red"]] * 6 + [["blue"]] * 4, ["yes"] * 6 + ["no"] * 4)
    >>> tree.predict_proba([["red"], [None]])
    array([[0. , 1. ],
           [0.4, 0.6]])
    """

    _algorithm = "c45"

    max_bins: Bins = "auto"
    min_cases: float = 2
    prune: Literal["pessimistic"] | Holdout | None = "pessimistic"
    confidence: float = 0.25
    subtree_raising: bool = True


@dataclass(kw_only=True, eq=False, repr=False)
class ID3Classifier(_Parameters, TreeClassifier):
    """ID3: splits by information gain, and a branch for each level.

    Every feature must be a category, with no value missing.

    >>> import sqltree
    >>> tree = sqltree.ID3Classifier().fit("examples/penguins.csv", target="species", features=["island"])
    >>> tree.get_n_leaves()
    3
    """

    _algorithm = "id3"

    prune: Holdout | None = None
