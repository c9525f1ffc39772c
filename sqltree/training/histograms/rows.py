"""The interface to training rows that are on their way down one or more trees."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence

from sqlglot import exp

from sqltree.engines.base import Constants, Row, Workspace
from sqltree.queries.prepare.layout import Layout
from sqltree.queries.prepare.staging import ONE_ROOT, Roots
from sqltree.sql.build import Relation
from sqltree.training.histograms.routing import Move


class RoutedRows(ABC):
    """Rows that each have a `node` of the present level, a `target`, and the fixed point's columns."""

    space: Workspace
    layout: Layout

    @abstractmethod
    def fetch(self, by_node: Callable[[Relation], exp.Query], purpose: str) -> list[Row]:
        """Run a query that adds the rows up by node. It may be run on a few nodes at a time."""

    @abstractmethod
    def route(self, moves: Sequence[Move], *, keep: bool = True) -> None:
        """Send the rows to their children, and let go of the rows of all other nodes.

        Unless they are to `keep` their new nodes, each later read routes them again.
        """

    @abstractmethod
    def spread(self, shares: Constants) -> "RoutedRows":
        """Give each `child` its `share` of the rows in a `waiting` node, and return those fragments alone."""

    @abstractmethod
    def close(self) -> None:
        """Drop any scratch tables."""


class TrainingRows(ABC):
    """All the training rows. Each pass over them starts from here."""

    @abstractmethod
    def start(self, roots: Roots = ONE_ROOT) -> RoutedRows:
        """Put the rows in the roots of some trees."""
