"""Surrogate splits, as rpart finds them: count the rows again, with their branch as their class."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import groupby

from sqltree.model import Split, Test
from sqltree.queries.search import sums
from sqltree.queries.search.plan import Search
from sqltree.queries.search.surrogates import BY_BRANCH, Surrogate, best_surrogates, by_branch
from sqltree.training.counting import LevelCounter
from sqltree.training.dataset import Dataset
from sqltree.training.descent import Descent
from sqltree.training.routing import Move, route
from sqltree.training.splits import Cut, OrientedSplit, two_groups


def with_surrogates(
    data: Dataset, search: Search, descent: Descent, splits: Mapping[int, OrientedSplit]
) -> dict[int, OrientedSplit]:
    moves = [
        Move(slot, Split(split.test, "stop"), range(4 * slot, 4 * slot + 2)) for slot, split in splits.items()
    ]
    branched = sums.summands(
        by_branch(route(data, descent.rows, moves), data.layout), data.layout, BY_BRANCH, None
    )
    counts = LevelCounter(data, BY_BRANCH).in_one_statement(
        branched, sum(descent[slot].entries for slot in splits)
    )
    primaries = {"slot": list(splits), "splits_on": [split.test.feature for split in splits.values()]}
    # With weights below 1, two rows weigh less than 2.
    two_rows = 2 * min(data.target.weights.lightest if data.target.weights else 1.0, 1.0) * data.unit
    wanted = best_surrogates(
        search, sums.added_up([counts], BY_BRANCH), data.space.engine.constants(primaries), two_rows
    )
    result = dict(splits)
    for (slot, _), found in groupby(map(Surrogate._make, data.space.fetch(wanted)), key=lambda row: row[:2]):
        split = result[slot]
        result[slot] = replace(split, surrogates=(*split.surrogates, _test(data, list(found), split.left)))
    return result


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
