"""What a reader is told of a model, and what it gives back."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqltree.model import Feature
from sqltree.sql.build import Relation


@dataclass(frozen=True)
class Known:
    """The columns that a model was trained on, and what marked a gap in them. Empty for training."""

    features: Sequence[Feature] = ()
    na_values: Sequence[str] = ()

    def __bool__(self) -> bool:
        return bool(self.features)

    def covers(self, other: "Known") -> bool:
        return set(other.features) <= set(self.features) and set(other.na_values) <= set(self.na_values)


@dataclass(frozen=True)
class Scan:
    """A source's rows, and what their types do not tell."""

    relation: Relation
    row_labels: Sequence[str] = ()  # the columns with no name in which R and pandas save them
    na_values: tuple[str, ...] = ()  # what was read as a gap, for a model to keep
