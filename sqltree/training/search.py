"""Asking the engine for the best split of each node in a level."""

import math
from collections.abc import Collection, Mapping
from functools import cached_property

from sqlglot import exp

from sqltree.model import Node
from sqltree.queries.build import reading
from sqltree.queries.prepare.source import Relation
from sqltree.queries.search import refinement
from sqltree.queries.search.choice import Choice, best_splits
from sqltree.queries.search.plan import Family
from sqltree.training.counting import LevelCounter
from sqltree.training.dataset import Dataset
from sqltree.training.descent import Descent, Foresight
from sqltree.training.planning import plan_search
from sqltree.training.routing import leaves_waiting
from sqltree.training.splits import OrientedSplit, chosen_split
from sqltree.training.surrogates import with_surrogates
from sqltree.training.totals import unweighted_totals

Choices = Mapping[int, list[Choice]]


class SplitFinder:
    def __init__(self, data: Dataset, root: Node) -> None:
        self._data = data
        self._search = plan_search(data, root)
        self._counter = LevelCounter(data, self._search.measures)

    def find(self, descent: Descent, slots: Collection[int]) -> tuple[dict[int, OrientedSplit], Foresight]:
        """The best split of each of these slots that has one."""
        data, search = self._data, self._search
        if not slots or not (search.ordered or search.level_counts):
            return {}, Foresight()
        sums = self._counter.count(descent, slots)
        choices = self._choose(sums, self._chances(descent, slots) if search.discounted else None)
        if data.refined:
            choices = self._choose_exactly(descent, slots, sums, choices)
        splits = {
            slot: chosen_split(data.algorithm, rows, len(data.inputs[rows[0].feature].levels))
            for slot, rows in choices.items()
        }
        if splits and data.algorithm.missing == "surrogate":
            splits = with_surrogates(data, search, descent, splits)
        # Fragments are rounded, so the children of a split that spreads rows do not add up to their parent.
        is_additive = not any(leaves_waiting(data, split) for split in splits.values())
        heavier = {
            slot: int(choice.right_weight > choice.left_weight)
            for slot, [choice, *_] in choices.items()
            if is_additive and choice.family != Family.EACH_LEVEL
        }
        firsts = {
            slot: unweighted_totals(data, choice.left_weight, choice.left_outcomes)
            for slot, [choice, *_] in choices.items()
            if search.gives_totals
        }
        return splits, Foresight(self._counter.implied(descent, heavier), firsts)

    def close(self) -> None:
        self._counter.close()

    def _choose(self, sums: Relation, chances: exp.Query | None = None) -> Choices:
        wanted = reading(self._best_splits, "sums", sums, once=not isinstance(sums, exp.Table))
        if chances:
            wanted = reading(wanted, "chances", chances, once=False)
        found: dict[int, list[Choice]] = {}
        for row in self._data.space.fetch(wanted):
            found.setdefault(row[0], []).append(Choice.of(row))
        return dict(sorted(found.items()))

    def _chances(self, descent: Descent, slots: Collection[int]) -> exp.Query:
        """What each further level of a feature that is pure noise is expected to add to its gain."""
        data, chances = self._data, []
        for slot in slots:
            found = descent[slot]
            if not data.classes:
                each = found.variance * data.magnifier**2
            elif data.algorithm.criterion == "gini":
                each = descent.node(slot).impurity
            else:  # from the G-test's degrees of freedom
                each = (sum(map(bool, found.outcomes)) - 1) / (2 * math.log(2))
            chances.append((slot, each * data.unit * found.weight / found.rows))
        return data.constants("slot chance", chances)

    def _choose_exactly(
        self, descent: Descent, slots: Collection[int], coarse: Relation, choices: Choices
    ) -> Choices:
        data, nodes = self._data, []
        for slot in slots:
            found = descent[slot]
            low, high = (found.scale.scaled(y) * data.magnifier for y in (found.low, found.high))
            # One unit wider, for the rounding of each row's outcome.
            nodes.append((slot, float(choices[slot][0].gain) if slot in choices else 0.0, low - 1, high + 1))
        bounds = data.constants("slot best lowest highest", nodes)
        wanted = refinement.promising_bins(
            self._search, data.space.engine.dialect, coarse, data.refined, bounds
        )
        promising = data.space.store(wanted, "promising")
        sums = refinement.refined(
            self._search,
            data.layout,
            data.refined,
            rows=descent.rows,
            slots=None if data.classes else descent.slots(slots),
            coarse=coarse,
            promising=promising,
            members=self._members,
        )
        exact = self._choose(sums)
        data.space.drop(promising)
        return exact

    @cached_property
    def _best_splits(self) -> exp.Query:
        return self._data.space.engine.reusable(best_splits(self._search))

    @cached_property
    def _members(self) -> exp.Table:
        data = self._data
        return data.space.store(refinement.members(data.rows, data.layout, data.refined), "members")
