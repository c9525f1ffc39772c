"""Setting the grower up for a training set: its histogram source, its search and its rules."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

from sqltree.algorithms import Algorithm
from sqltree.engines.local import Workspaces
from sqltree.model import Tree
from sqltree.objectives.totals import Totals
from sqltree.queries.search.plan import Search
from sqltree.training.constraints import Constraints
from sqltree.training.grower import Report, grow
from sqltree.training.histograms.packed import PackedSource, Queries, level_queries
from sqltree.training.histograms.recounted import RecountedSource
from sqltree.training.histograms.recounted_rows import RecountedRows
from sqltree.training.histograms.refinement import Refiner
from sqltree.training.histograms.rows import RoutedRows
from sqltree.training.histograms.source import HistogramSource
from sqltree.training.histograms.stored import StoredSource
from sqltree.training.histograms.stored_rows import StagedTable, StoredRows
from sqltree.training.prepare.training_set import TrainingSet
from sqltree.training.splits.finder import SplitFinder
from sqltree.training.splits.planning import plan_search, with_root
from sqltree.training.splits.surrogates import SurrogateFinder
from sqltree.training.stopping import StoppingRules, TreeRules


class Growing:
    """Grows batches of trees on one training set."""

    def __init__(self, spaces: Workspaces, algorithm: Algorithm, data: TrainingSet) -> None:
        self._spaces = spaces
        self._algorithm = algorithm
        self._data = data
        self._queries: Queries | None = None
        self.search: Search = plan_search(
            algorithm, data.encoding, data.form, data.size, spaces.data.engine.tuning
        )

    def open(self, rows: RoutedRows, trees: int) -> HistogramSource:
        """Open the kind of histogram source that goes with these rows."""
        spaces, data, search = self._spaces, self._data, self.search
        if isinstance(rows, RecountedRows):
            return RecountedSource(spaces, rows, trees, search.form)
        assert isinstance(rows, StoredRows)
        if self._algorithm.ensemble == "boosting" and rows.layout.is_all_packed:
            self._queries = self._queries or level_queries(spaces.data, rows.layout, search.form)
            return PackedSource(rows, trees, search.form, self._queries)
        refiner = None
        if refined := data.encoding.refined:
            assert isinstance(data.rows, StagedTable)
            refiner = Refiner(spaces.data, search, rows.layout, refined, data.rows.table)
        has_few_bins = bool(data.encoding.binnings) or not search.ordered
        return StoredSource(spaces, rows, trees, search.form, has_few_bins=has_few_bins, refiner=refiner)

    def finder(
        self, source: HistogramSource, whole: Sequence[Totals], least_weight: float = 0
    ) -> SplitFinder:
        """Make the finder of splits. `whole` are the roots that hold each row once."""
        encoding, local = self._data.encoding, self._spaces.local
        search = with_root(self.search, encoding, reduce(Totals.plus, whole))
        search = replace(search, min_weight=least_weight * search.objective.fixed_point.unit)
        level_counts, surrogates = [len(each.levels) for each in encoding.features], None
        if self._algorithm.missing == "surrogate":
            lightest = self._data.lightest_weight
            surrogates = SurrogateFinder(local, source, self._algorithm, search, level_counts, lightest)
        return SplitFinder(local, self._algorithm, search, level_counts, surrogates)

    def grow(
        self,
        source: HistogramSource,
        finder: SplitFinder,
        rules: Sequence[TreeRules],
        seeds: Sequence[int],
        report: Report,
    ) -> list[Tree]:
        """Grow a tree from each root, by its own rules, with features drawn by its own seed."""
        algorithm, profiles = self._algorithm, self._data.encoding.features
        stopping = StoppingRules.of(algorithm, finder.objective, [x.feature.name for x in profiles], rules)
        constraints = Constraints.of(algorithm, profiles, self._data.steering.forced, seeds)
        return grow(source, finder, finder.objective, stopping, constraints, report)
