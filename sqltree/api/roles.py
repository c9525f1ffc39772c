"""Which of a table's columns is the target, the weight or the fold, and which are features."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from sqltree.errors import ColumnError, LimitError, ParameterError, suggest, warn
from sqltree.limits import MAX_FEATURES
from sqltree.model import Column, Feature
from sqltree.model.columns import CATEGORY_KINDS, NUMBER_KINDS

PANDAS_INDEX = "__index_level_0__"


def left_out(
    features: Iterable[object] | None, exclude: Iterable[object] | None, *roles: object
) -> Callable[[str], bool]:
    """Tells, before a source is opened, which of its columns a fit will not read."""

    def folded(names: Iterable[object]) -> set[str]:
        return {str(name).strip().casefold() for name in ([names] if isinstance(names, str) else names)}

    needed, excluded = folded(roles), folded(() if exclude is None else exclude)
    wanted = None if features is None else folded(features) | needed

    def is_unused(name: str) -> bool:
        [key] = folded(name)
        return key in excluded - needed or (wanted is not None and key not in wanted)

    return is_unused


@dataclass(frozen=True)
class Columns:
    """A table's columns, found by the names that a user gives."""

    listed: Sequence[Column]

    def find(self, name: object, role: str) -> Column:
        """The column of this name; or of this name in another letter case, if there is just one."""
        if not isinstance(name, str):
            raise ParameterError(f"{role} must be a column's name, not {name!r}.")
        found = [column for column in self.listed if column.name == name] or [
            column for column in self.listed if column.name.strip().casefold() == name.strip().casefold()
        ]
        if len(found) > 1:
            raise ColumnError(
                f"{role} {name!r} could be any of {len(found)} columns. Give each its own name."
            )
        if not found:
            raise ColumnError(
                f"{role} {name!r} is not a column. {suggest(name, (c.name for c in self.listed))}"
            )
        return found[0]

    def feature(self, name: object, role: str, *, categorical: bool = False) -> Feature:
        column = self.find(name, role)
        if column.kind is None:
            raise ColumnError(
                f"{role} {column.name!r} has the type {column.engine_type}, which a tree cannot use. "
                "Cast it to a number, a date or text."
            )
        return Feature(column.name, column.kind, categorical or column.kind in CATEGORY_KINDS)

    def as_features(self) -> list[Feature]:
        """Each usable column, so that another file can be read with the same types."""
        return [self.feature(column.name, "The column") for column in self.listed if column.kind]

    def weight(self, name: object) -> Feature:
        weight = self.feature(name, "The weight")
        if weight.kind not in NUMBER_KINDS:
            raise ColumnError(
                f"The weight {weight.name!r} holds {weight.kind} values. Name a column of numbers."
            )
        return weight

    def features(
        self,
        wanted: Iterable[str] | None,
        exclude: Iterable[str] | None,
        categorical: Any,
        taken: Sequence[Feature],
        declared: Iterable[str] = (),
    ) -> list[tuple[Feature, Column]]:
        """The `wanted` columns, or else all that have no other role, in the table's order.

        The source itself has `declared` some columns to be categories.
        """
        roles = {feature.name for feature in taken}
        unwanted = roles | self.names(exclude, "The excluded column")
        if wanted is None:
            chosen = [column for column in self.listed if column.name not in unwanted]
            if unusable := [f"{c.name!r} ({c.engine_type})" for c in chosen if c.kind is None]:
                warn(f"Left out {', '.join(unusable)}: a tree cannot use such a type.")
            if any(column.name == PANDAS_INDEX for column in chosen):
                warn(f"Left out {PANDAS_INDEX!r}, the row labels that pandas saves.")
            chosen = [column for column in chosen if column.kind and column.name != PANDAS_INDEX]
        else:
            named = self.names(wanted, "The feature")
            if taken[0].name in named:
                raise ParameterError(f"{taken[0].name!r} is the target, so it cannot be a feature too.")
            chosen = [column for column in self.listed if column.name in named - (unwanted - roles)]
        if not chosen:
            raise ColumnError(
                f"No column is left to predict {taken[0].name!r} from. Give at least one feature."
            )
        if len(chosen) > MAX_FEATURES:
            raise LimitError(
                f"There are {len(chosen):,} features, and the limit is {MAX_FEATURES:,}. "
                "Choose some with features=."
            )
        is_all = isinstance(categorical, str) and categorical == "all"
        categories = set() if is_all else {*self.names(categorical, "The categorical feature"), *declared}
        return [
            (
                self.feature(column.name, "The feature", categorical=is_all or column.name in categories),
                column,
            )
            for column in chosen
        ]

    def names(self, given: Iterable[str] | None, role: str) -> set[str]:
        names = [] if given is None else [given] if isinstance(given, str) else given
        return {self.find(name, role).name for name in names}
