"""From a level's histograms by bin to the histograms by key that an exact search needs."""

from collections.abc import Mapping, Sequence

from sqlglot import exp

from sqltree.engines.base import Workspace
from sqltree.engines.scratch import Scratch
from sqltree.objectives.totals import Totals
from sqltree.queries.histograms import counts
from sqltree.queries.histograms.histogram import histograms
from sqltree.queries.prepare.layout import Layout
from sqltree.queries.search import bounds
from sqltree.queries.search.plan import Search
from sqltree.sql.build import Relation, reading, union_all
from sqltree.training.grouping import feature_grouping


class Refiner:
    """Counts again, key by key, the bins of `features` that could hold a node's best cut."""

    def __init__(
        self, space: Workspace, search: Search, layout: Layout, features: Sequence[int], staged: Relation
    ) -> None:
        self._space = space
        self._form = search.form
        self._layout = layout
        self._features = features
        self._scratch = Scratch(space)
        self._promising_bins = space.engine.reusable(bounds.promising_bins(search, features))
        grouping = feature_grouping(space.engine, search.objective.fixed_point.rows, len(features))
        least_keys = counts.least_keys(grouping, staged, layout, features)
        self._least_keys = space.store(least_keys, "least_keys", "Find the least key in each bin.")

    def opened(self, coarse: Relation, rows: Relation, nodes: Mapping[int, Totals]) -> exp.Table:
        """Give histograms with a row for each key of a promising bin, and one for each other bin."""
        space, form = self._space, self._form
        scales = form.objective.scale_columns(list(nodes.values()))
        ranges = form.objective.range_columns(list(nodes.values()))
        ranged = space.engine.constants({"node": list(nodes), **ranges})
        wanted = reading(self._promising_bins, histograms=coarse, nodes=ranged)
        promising = self._scratch.replace(wanted, "promising", "Find the bins that could hold the best cut.")
        found = space.fetch(bounds.promising_features(promising), "List the features of those bins.")
        result = bounds.closed_bins(form, coarse, promising, self._least_keys, self._features)
        if features := [feature for (feature,) in found]:
            fields = [field for i in features for field in (self._layout.bins[i], self._layout.keys[i])]
            scaled = space.engine.constants({"node": list(nodes), **scales}) if scales else None
            counted = counts.counted_rows(rows, scaled, counts.row_values(form, fields))
            by_key = counts.counts_by_key(counted, self._layout, form, promising, features)
            result = union_all([histograms(form, by_key), result])
        opened = space.store(result, "histograms", "Sum those bins by key, and keep the others whole.")
        self._scratch.adopt(opened)
        return opened

    def close(self) -> None:
        self._scratch.clear()
        self._space.drop(self._least_keys)
