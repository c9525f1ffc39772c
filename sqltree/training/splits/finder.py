"""Choosing each open node's split from its histograms."""

from collections.abc import Sequence

from sqltree.algorithms import Algorithm
from sqltree.engines.base import Workspace
from sqltree.objectives.totals import Totals
from sqltree.queries.search.plan import Search
from sqltree.queries.search.winners import Winner, best_splits
from sqltree.sql.build import Relation, reading
from sqltree.training.histograms.source import OpenNode
from sqltree.training.splits.key_splits import OrientedSplit, winning_split
from sqltree.training.splits.surrogates import SurrogateFinder


class SplitFinder:
    def __init__(
        self,
        local: Workspace,
        algorithm: Algorithm,
        search: Search,
        level_counts: Sequence[int],
        surrogates: SurrogateFinder | None,
    ) -> None:
        self._local = local
        self._algorithm = algorithm
        self._search = search
        self._level_counts = level_counts
        self._surrogates = surrogates
        has_features = search.ordered or search.categorical
        self._best_splits = local.engine.reusable(best_splits(search)) if has_features else None

    def best_splits(self, histograms: Relation, open_nodes: Sequence[OpenNode]) -> dict[int, OrientedSplit]:
        """Find the best split of each node that has one, by the node's number."""
        if not self._best_splits:
            return {}
        steps = {"histograms": histograms}
        if self._search.discounted:
            chances = [self._chance_gain(node.totals) for node in open_nodes]
            numbers = [node.number for node in open_nodes]
            steps["nodes"] = self._local.engine.constants({"node": numbers, "chance_gain": chances})
        found = self._local.fetch(reading(self._best_splits, **steps), "Choose the best split of each node.")
        splits = {
            winner.node: winning_split(self._algorithm, winner, self._level_counts[winner.feature])
            for winner in sorted(map(Winner._make, found))
        }
        return self._surrogates.add_to(splits) if splits and self._surrogates else splits

    def _chance_gain(self, totals: Totals) -> float:
        objective = self._search.objective
        return objective.chance_gain(totals) * objective.fixed_point.unit * totals.weight / totals.rows
