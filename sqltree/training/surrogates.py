"""Surrogate splits, as rpart finds them: count the rows again, with their branch as their class."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import groupby

from sqlglot import exp

from sqltree.model import Split, Test
from sqltree.queries.search import sums
from sqltree.queries.search.plan import Search
from sqltree.queries.search.surrogates import BY_BRANCH, Surrogate, best_surrogates, by_branch
from sqltree.training.counting import LevelCounter
from sqltree.training.dataset import Dataset
from sqltree.training.descent import Descent
from sqltree.training.routing import Move, route
from sqltree.training.splits import Cut, OrientedSplit, two_groups


class SurrogateFinder:
    def __init__(self, data: Dataset, search: Search) -> None:
        self._data = data
        self._search = search
        self._counter = LevelCounter(data, BY_BRANCH)

    def add_to(self, splits: Mapping[int, OrientedSplit], descent: Descent) -> dict[int, OrientedSplit]:
        data, result = self._data, dict(splits)
        primaries = data.constants("slot splits_on", [(s, split.test.feature) for s, split in splits.items()])
        # With weights below 1, two rows weigh less than 2.
        two_rows = 2 * min(data.target.weights.lightest if data.target.weights else 1.0, 1.0) * data.unit
        wanted = best_surrogates(self._search, self._sums_by_branch(splits, descent), primaries, two_rows)
        for (slot, _), rows in groupby(map(Surrogate._make, data.space.fetch(wanted)), lambda row: row[:2]):
            split = result[slot]
            result[slot] = replace(split, surrogates=(*split.surrogates, _test(data, list(rows), split.left)))
        return result

    def _sums_by_branch(self, splits: Mapping[int, OrientedSplit], descent: Descent) -> exp.Query:
        layout = self._data.layout
        moves = [Move(s, Split(split.test, "stop"), range(4 * s, 4 * s + 2)) for s, split in splits.items()]
        branched = by_branch(route(self._data, descent.rows, moves), layout)
        part = sums.summands(branched, layout, BY_BRANCH, None)
        counts = self._counter.in_one_statement(part, sum(descent[slot].entries for slot in splits))
        return sums.added_up(counts, BY_BRANCH)


def _test(data: Dataset, rows: Sequence[Surrogate], left: int) -> Test:
    best = rows[0]
    if best.level is None:
        return Cut.between(
            data.algorithm, best.feature, float(best.low), float(best.high), bool(best.reverse)
        )
    leads = {int(row.level or 0): (row.second or 0) - (row.first or 0) for row in rows}
    # An even level goes with the larger side, or else to the right.
    even = sum(leads.values()) or 1 - 2 * left
    return two_groups(best.feature, {code: int((lead or even) > 0) for code, lead in leads.items()})
