"""From a level's histograms by bin to the histograms by key that an exact search needs."""

from collections.abc import Mapping, Sequence

from sqlglot import exp

from sqltree.engines.local import Workspaces
from sqltree.engines.scratch import Scratch
from sqltree.objectives.totals import Totals
from sqltree.queries.histograms import counts
from sqltree.queries.histograms.histogram import histograms
from sqltree.queries.prepare.layout import Layout
from sqltree.queries.search import bounds
from sqltree.queries.search.plan import Search
from sqltree.sql.build import Relation, as_query, reading, union_all
from sqltree.training.grouping import feature_grouping


class Refiner:
    """Counts again, key by key, the bins of `features` that could hold a node's best cut."""

    def __init__(
        self, spaces: Workspaces, search: Search, layout: Layout, features: Sequence[int], staged: Relation
    ) -> None:
        self._spaces = spaces
        self._form = search.form
        self._layout = layout
        self._features = features
        self._scratch = Scratch(spaces.local)
        self._promising_bins = spaces.local.engine.reusable(bounds.promising_bins(search, features))
        grouping = feature_grouping(spaces.data.engine, search.objective.fixed_point.rows, len(features))
        purpose = "Find the least key in each bin."
        least_keys = spaces.to_local(counts.least_keys(grouping, staged, layout, features), "keys", purpose)
        self._least_keys = spaces.local.store(as_query(least_keys), "least_keys", purpose)

    def opened(self, coarse: Relation, rows: Relation, nodes: Mapping[int, Totals]) -> exp.Table:
        """Give histograms with a row for each key of a promising bin, and one for each other bin."""
        spaces, form = self._spaces, self._form
        scales = form.objective.scale_columns(list(nodes.values()))
        ranges = form.objective.range_columns(list(nodes.values()))
        ranged = spaces.local.engine.constants({"node": list(nodes), **ranges})
        wanted = reading(self._promising_bins, histograms=coarse, nodes=ranged)
        promising = self._scratch.replace(wanted, "promising", "Find the bins that could hold the best cut.")
        found = spaces.local.fetch(bounds.promising_features(promising), "List the features of those bins.")
        result = bounds.closed_bins(form, coarse, promising, self._least_keys, self._features)
        if features := [feature for (feature,) in found]:
            fields = [field for i in features for field in (self._layout.bins[i], self._layout.keys[i])]
            scaled = spaces.data.engine.constants({"node": list(nodes), **scales}) if scales else None
            counted = counts.counted_rows(rows, scaled, counts.row_values(form, fields))
            bins = spaces.to_data(promising, "node feature bin", "Fetch those bins.")
            by_key = counts.counts_by_key(counted, self._layout, form, bins, features)
            local = spaces.to_local(by_key, "counts", "Count those bins by key.")
            result = union_all([histograms(form, local), result])
        opened = spaces.local.store(result, "histograms", "Sum those bins by key, and keep the others whole.")
        self._scratch.adopt(opened)
        return opened

    def close(self) -> None:
        self._scratch.clear()
        self._spaces.local.drop(self._least_keys)
