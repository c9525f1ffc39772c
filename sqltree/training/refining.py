"""From a level's sums by bin to the sums by key that an exact search needs."""

from collections.abc import Collection
from functools import cached_property

from sqlglot import exp

from sqltree.queries.prepare.source import Relation
from sqltree.queries.search import refinement
from sqltree.queries.search.plan import Search
from sqltree.sql.build import reading
from sqltree.training.dataset import Dataset
from sqltree.training.descent import Descent
from sqltree.training.scratch import Scratch


class Refiner:
    def __init__(self, data: Dataset, search: Search) -> None:
        self._data = data
        self._search = search
        self._scratch = Scratch(data.space)

    def opened(self, descent: Descent, slots: Collection[int], coarse: Relation) -> exp.Table:
        """The table lasts until the next call."""
        data = self._data
        wanted = reading(self._promising_bins, "sums", coarse, once=False)
        wanted = reading(wanted, "nodes", self._outcome_ranges(descent, slots), once=False)
        promising = self._scratch.replace(wanted, "promising")
        by_key = refinement.refined(
            self._search,
            data.layout,
            [feature for (feature,) in data.space.fetch(refinement.promising_features(promising))],
            rows=descent.rows,
            slots=None if data.classes else descent.slots(slots),
            coarse=coarse,
            promising=promising,
            members=self._members,
        )
        return self._scratch.add(by_key, "opened")

    def close(self) -> None:
        self._scratch.clear()

    def _outcome_ranges(self, descent: Descent, slots: Collection[int]) -> exp.Query:
        ranges = []
        for slot in slots:
            found = descent[slot]
            low, high = (found.scale.scaled(y) * self._data.magnifier for y in (found.low, found.high))
            ranges.append((slot, low - 1, high + 1))  # wider, for the rounding of each row's outcome
        return self._data.constants("slot lowest highest", ranges)

    @cached_property
    def _promising_bins(self) -> exp.Query:
        engine = self._data.space.engine
        return engine.reusable(refinement.promising_bins(self._search, engine.dialect, self._data.refined))

    @cached_property
    def _members(self) -> exp.Table:
        data = self._data
        return data.space.store(refinement.members(data.rows, data.layout, data.refined), "members")
