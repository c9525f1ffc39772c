"""Choosing each open node's split from its histograms."""

import sys
from collections.abc import Sequence
from copy import copy
from dataclasses import replace

from sqltree.algorithms import Algorithm
from sqltree.engines.base import Workspace, by_column
from sqltree.model.estimates import clip
from sqltree.objectives.objective import Objective
from sqltree.queries.histograms.histogram import of_features, without_features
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
        self.objective = search.objective
        self._level_counts = level_counts
        self._surrogates = surrogates
        has_features = search.ordered or search.categorical
        self._best_splits = local.engine.reusable(best_splits(search)) if has_features else None

    def with_objective(self, objective: Objective) -> "SplitFinder":
        """Give a finder for an objective whose SQL is the same as this one's."""
        finder = copy(self)
        finder.objective = objective
        return finder

    def best_splits(self, histograms: Relation, open_nodes: Sequence[OpenNode]) -> dict[int, OrientedSplit]:
        """Find the best split of each node that has one, by the node's number."""
        if not self._best_splits:
            return {}
        steps = {"histograms": self._allowed(histograms, open_nodes)}
        nodes = {node.number: node for node in open_nodes}
        if names := self._search.node_columns:
            limits = {name: [self._limit(name, node) for node in open_nodes] for name in names}
            steps["nodes"] = self._local.engine.constants({"node": list(nodes), **limits})
        found = self._local.fetch(reading(self._best_splits, **steps), "Choose the best split of each node.")
        splits = {x.node: self._split(x, nodes[x.node]) for x in sorted(map(Winner._make, found))}
        return self._surrogates.add_to(splits) if splits and self._surrogates else splits

    def _allowed(self, histograms: Relation, open_nodes: Sequence[OpenNode]) -> Relation:
        if pairs := [(node.number, index) for node in open_nodes for index in node.limits.features or ()]:
            return of_features(histograms, self._local.engine.constants(by_column("node feature", pairs)))
        given = self._search.given_cuts
        return without_features(histograms, given) if given else histograms

    def _limit(self, name: str, node: OpenNode) -> float:
        """Give one of the search's `node_columns`."""
        objective, totals, limits = self.objective, node.totals, node.limits
        unit = objective.fixed_point.unit
        if name == "chance_gain":
            return objective.chance_gain(totals) * unit * totals.weight / totals.rows
        if name == "min_leaf":
            return limits.min_leaf_rows
        if name == "min_weight":
            return limits.min_leaf_weight * unit
        bound = objective.stored_mean(limits.bounds[name == "most_mean"], totals)
        return clip(bound, (-sys.float_info.max, sys.float_info.max))

    def _split(self, winner: Winner, node: OpenNode) -> OrientedSplit:
        first_child = None
        if winner.left_sums:
            sums = zip(self._search.form.sums, (winner.left_weight, *winner.left_sums), strict=True)
            first_child = self.objective.foretold(dict(sums), node.totals)
        levels = self._level_counts[winner.feature]
        split = winning_split(self._algorithm, winner, levels, node.totals, first_child)
        return replace(split, is_forced=True) if node.limits.is_forced else split
