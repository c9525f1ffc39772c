"""The interface between the grower and the rows."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from sqltree.model import Split
from sqltree.model.estimates import UNBOUNDED, Bounds
from sqltree.objectives.totals import Totals
from sqltree.queries.histograms.histogram import HistogramFormat
from sqltree.sql.build import Relation


class Limits(NamedTuple):
    """What a node's split must keep to."""

    min_leaf_rows: int = 1
    min_leaf_weight: float = 0.0
    bounds: Bounds = UNBOUNDED  # of its children's means, if it splits on a monotone feature
    features: Sequence[int] | None = None  # that it may use. None is all, and then for its whole level
    is_forced: bool = False  # the user asked for a split on that feature


class OpenNode(NamedTuple):
    """A node of the newest level, which may yet split."""

    number: int  # within its level, as the column `node` has it
    tree: int
    place: int  # among all the nodes that the grower has made
    totals: Totals
    limits: Limits = Limits()


class HistogramSource(ABC):
    """Holds rows on their way down one or more trees. Its histograms can be read in the local DuckDB."""

    # The totals of each tree's root. The roots are numbered from 0.
    roots: Sequence[Totals]

    @abstractmethod
    def histograms(self, open_nodes: Sequence[OpenNode]) -> Relation:
        """Sum these nodes' rows by feature and bin. The result lasts until the next call.

        It may hold more than was asked for, where the nodes may use only some features.
        """

    def branch_histograms(self, splits: Mapping[int, Split], form: HistogramFormat) -> Relation:
        """Sum the rows again, with their branch of these splits as their class, or 2 if it has no answer."""
        raise NotImplementedError  # only surrogates need it

    @abstractmethod
    def descend(self, splits: Mapping[int, Split], *, is_last: bool) -> dict[int, dict[int, Totals]]:
        """Move to the next level. For each node that splits, give its children's numbers and totals."""

    @abstractmethod
    def close(self) -> None:
        """Drop all scratch tables."""
