"""Asking the engine for the best split of each node in a level."""

import math
from collections.abc import Collection, Mapping
from functools import cached_property

from sqlglot import exp

from sqltree.model import Node
from sqltree.queries.prepare.source import Relation
from sqltree.queries.search.choice import Choice, best_splits
from sqltree.queries.search.plan import Family
from sqltree.sql.build import reading
from sqltree.training.counting import LevelCounter
from sqltree.training.dataset import Dataset
from sqltree.training.descent import Descent, Foresight
from sqltree.training.planning import plan_search
from sqltree.training.refining import Refiner
from sqltree.training.routing import leaves_waiting
from sqltree.training.splits import OrientedSplit, chosen_split
from sqltree.training.surrogates import SurrogateFinder
from sqltree.training.totals import unweighted_totals

Choices = Mapping[int, list[Choice]]


class SplitFinder:
    def __init__(self, data: Dataset, root: Node) -> None:
        self._data = data
        self._search = plan_search(data, root)
        self._counter = LevelCounter(data, self._search.measures)
        self._refiner = Refiner(data, self._search)
        self._surrogates = SurrogateFinder(data, self._search)

    def find(self, descent: Descent, slots: Collection[int]) -> tuple[dict[int, OrientedSplit], Foresight]:
        """The best split of each of these slots that has one."""
        data, search = self._data, self._search
        if not slots or not (search.ordered or search.level_counts):
            return {}, Foresight()
        sums = self._counter.count(descent, slots)
        if data.refined:
            sums = self._refiner.opened(descent, slots, sums)
        choices = self._choose(sums, descent, slots)
        splits = {
            slot: chosen_split(data.algorithm, rows, len(data.inputs[rows[0].feature].levels))
            for slot, rows in choices.items()
        }
        if splits and data.algorithm.missing == "surrogate":
            splits = self._surrogates.add_to(splits, descent)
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
        self._refiner.close()

    def _choose(self, sums: Relation, descent: Descent, slots: Collection[int]) -> Choices:
        wanted = reading(self._best_splits, "sums", sums, once=not isinstance(sums, exp.Table))
        if self._search.discounted:
            wanted = reading(wanted, "chances", self._chances(descent, slots), once=False)
        found: dict[int, list[Choice]] = {}
        for row in self._data.space.fetch(wanted):
            found.setdefault(row[0], []).append(Choice.of(row))
        return {slot: found[slot] for slot in sorted(slots) if slot in found}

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

    @cached_property
    def _best_splits(self) -> exp.Query:
        return self._data.space.engine.reusable(best_splits(self._search))
