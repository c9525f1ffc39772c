"""Matches the column names that a user gives to those of a table."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from numbers import Integral
from typing import Any

from sqltree.errors import ColumnError, ParameterError, suggest


def as_list(names: Any) -> list[Any] | None:
    """Turn one name or several into a list. None stays None, since it differs from an empty list."""
    if not isinstance(names, str | bytes):
        with suppress(TypeError):
            return None if names is None else list(names)
    return [names]


def folded(name: object) -> str:
    return str(name).strip().casefold()


def position_of(name: object, names: Sequence[str], role: str, fold: Callable[[str], str] = folded) -> int:
    """Find a name's position. Letter case is ignored if that leaves exactly one match."""
    if isinstance(name, Integral) and str(name) in names:  # pandas may number its columns
        name = str(name)
    if not isinstance(name, str):
        raise ParameterError(f"{role} must be a column's name, not {name!r}.")
    exact = [i for i, other in enumerate(names) if other == name]
    found = exact or [i for i, other in enumerate(names) if fold(other) == fold(name)]
    if len(found) > 1:
        raise ColumnError(f"{role} {name!r} could be any of {len(found)} columns. Give each its own name.")
    if not found:
        raise ColumnError(f"{role} {name!r} is not a column. {suggest(name, names)}")
    return found[0]
