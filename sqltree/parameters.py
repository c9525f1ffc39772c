"""The values that each parameter may take, whatever the algorithm."""

import math
from collections.abc import Callable, Mapping
from numbers import Integral, Real
from typing import Any

from sqltree import terms
from sqltree.errors import ParameterError
from sqltree.limits import MAX_BINS, MAX_FOLDS, MAX_TREES


def check_range(name: str, value: Any) -> None:
    is_allowed, allowed = _RANGES[name]
    if not is_allowed(value):
        words = {
            "none": terms.either("None", "none"),
            "weights": terms.either(
                "a dict from class to a weight from 0", "weights from 0 as in yes=5,no=1"
            ),
            "signs": terms.either(
                "a dict from column to 1, 0 or -1, or a list of those", "as in debt=1,age=-1"
            ),
            "orders": terms.either("a dict from column to its levels in order", "as in grade=A,B,C"),
            "splits": terms.either("a list of columns, or of (column, value)", "as in age,income=30000"),
        }
        raise ParameterError(
            f"{terms.parameter(name)} must be {allowed.format(**words)}, not {value!r:.200}."
        )


def plain(value: Any) -> Any:
    """Turn NumPy's numbers and arrays into Python's own, for SQL and for the model file."""
    if isinstance(value, Mapping):
        return {plain(key): plain(item) for key, item in value.items()}
    if hasattr(value, "to_pydatetime"):
        return plain(value.to_pydatetime())
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, set | frozenset):
        return sorted(value)
    return [plain(item) for item in value] if isinstance(value, list | tuple | range) else value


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


def _is_list(value: Any) -> bool:
    return isinstance(plain(value), list)


def _signs(value: Any) -> bool:
    signs = value.values() if isinstance(value, Mapping) else value
    return (isinstance(value, Mapping) or _is_list(value)) and all(
        _number(sign, -1, 1) and sign in (-1, 0, 1) for sign in signs
    )


def _orders(value: Any) -> bool:
    return isinstance(value, Mapping) and all(_is_list(order) and len(order) for order in value.values())


def _splits(value: Any) -> bool:
    return _is_list(value) and all(
        isinstance(split, str) or (_is_list(split) and len(split) == 2 and isinstance(split[0], str))
        for split in value
    )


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
    "min_weight_fraction_leaf": (lambda v: _number(v, most=0.5), "a share from 0 to 0.5"),
    "max_features": (
        lambda v: v in (None, "sqrt", "log2") or _whole(v, 1) or _share(v),
        "a whole number from 1, a share up to 1.0, 'sqrt', 'log2' or {none}",
    ),
    "shrinkage": (_number, "a number from 0"),
    "positive_class": (lambda v: not _is_list(v) and not isinstance(v, Mapping), "one of the classes"),
    "decision_threshold": (lambda v: v is None or _number(v, most=1), "a probability from 0 to 1, or {none}"),
    "monotonic_cst": (lambda v: v is None or _signs(v), "{signs}"),
    "ordinal_features": (lambda v: v is None or _orders(v), "{orders}"),
    "first_splits": (lambda v: v is None or _splits(v), "{splits}"),
    "segment_by": (lambda v: v is None or isinstance(v, str), "a column's name, or {none}"),
    "n_estimators": (lambda v: _whole(v, 1, MAX_TREES), f"a whole number from 1 to {MAX_TREES:,}"),
    "bootstrap": (lambda v: v in (True, False), "True or False"),
    "learning_rate": (lambda v: _number(v, most=2) and v > 0, "a number above 0, up to 2"),
    "l2_regularization": (lambda v: _number(v, most=1e100), "a number from 0"),
    "n_iter_no_change": (lambda v: v is None or _whole(v, 1), "a whole number from 1, or {none}"),
}
