"""Surrogate splits, as rpart finds them: count the rows again, with their branch as their class."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from sqltree.algorithms import Algorithm
from sqltree.engines.base import Workspace
from sqltree.model import Test
from sqltree.objectives.classification import Gini
from sqltree.queries.histograms.histogram import HistogramFormat
from sqltree.queries.search.agreement import Surrogate, best_surrogates
from sqltree.queries.search.plan import Search
from sqltree.sql.build import reading
from sqltree.training.histograms.source import HistogramSource
from sqltree.training.splits.key_splits import Cut, LevelGroups, OrientedSplit


class SurrogateFinder:
    def __init__(
        self,
        local: Workspace,
        source: HistogramSource,
        algorithm: Algorithm,
        search: Search,
        level_counts: Sequence[int],
        lightest_weight: float,
    ) -> None:
        self._local = local
        self._source = source
        self._algorithm = algorithm
        self._search = search
        self._level_counts = level_counts
        fixed_point = search.objective.fixed_point
        self._by_branch = HistogramFormat(Gini(fixed_point, classes=3))
        # With weights below 1, two rows weigh less than 2.
        self._two_rows = 2 * min(lightest_weight, 1.0) * fixed_point.unit

    def add_to(self, splits: Mapping[int, OrientedSplit]) -> dict[int, OrientedSplit]:
        """Give these splits with their surrogates, best first."""
        features = [split.test.feature for split in splits.values()]
        ordered = [index for index in self._search.ordered if index not in self._search.given_cuts]
        wanted = reading(
            best_surrogates(ordered, self._search.categorical, self._two_rows),
            histograms=self._source.branch_histograms(splits, self._by_branch),
            nodes=self._local.engine.constants({"node": list(splits), "splits_on": features}),
        )
        result = dict(splits)
        for found in map(Surrogate._make, self._local.fetch(wanted, "Find the surrogates of each split.")):
            split = result[found.node]
            result[found.node] = replace(split, surrogates=(*split.surrogates, self._test(found, split.left)))
        return result

    def _test(self, found: Surrogate, left: int) -> Test:
        if found.levels is None:
            return Cut.between(self._algorithm, found.feature, found.low, found.high, found.is_reversed)
        # An even level goes with the larger side, or else to the right.
        even = sum(lean for _, lean in found.levels) or 1 - 2 * left
        branches = {int(code): int((lean or even) > 0) for code, lean in found.levels}
        return LevelGroups.two_way(found.feature, branches, self._level_counts[found.feature])
