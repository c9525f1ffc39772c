"""Asking the engine for the best split of each node in a level, and reading its answers."""

import math
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from itertools import groupby

from sqlglot import exp

from sqltree.model import Groups, IsMissing, Node, Test
from sqltree.queries.prepare.source import Relation
from sqltree.queries.search import refinement
from sqltree.queries.search.candidates import MAX_EXHAUSTIVE_LEVELS, Family, Search, gray_subset
from sqltree.queries.search.choice import Choice, best_splits
from sqltree.queries.search.sums import Measures
from sqltree.training.counting import Counter, slot_table
from sqltree.training.dataset import Dataset
from sqltree.training.descent import Descent
from sqltree.training.routing import leaves_waiting
from sqltree.training.splits import Cut, EachLevel, OrientedSplit
from sqltree.training.surrogates import with_surrogates

MAX_CLASS_ORDERS = 10

# C4.5 cuts only between values this far apart, and leaves features with so many levels a row out of its average.
C45_SPACING = 1e-5
C45_MANY_VALUED = 0.3


def plan_search(data: Dataset, root: Node) -> Search:
    algorithm, known = (
        data.algorithm,
        {index: input_ for index, input_ in enumerate(data.inputs) if input_.known},
    )
    level_counts = {
        index: len(input_.levels) for index, input_ in known.items() if input_.feature.categorical
    }
    min_leaf = in_rows(algorithm.min_samples_leaf, data)
    many_valued = tuple(
        index for index, count in level_counts.items() if count >= C45_MANY_VALUED * root.weight
    )
    tries_subsets = data.classes > 2 and algorithm.categorical_split == "subset"
    # In a column of tiny numbers, C4.5's spacing would leave no cut at all.
    spaced = [
        index
        for index, input_ in known.items()
        if algorithm.thresholds == "observed"
        and not (input_.has_whole_keys or index in data.binnings)
        and input_.high - input_.low >= 100 * C45_SPACING
    ]
    return Search(
        algorithm,
        Measures(data.classes, counts_rows=min_leaf > 1 and data.target.weights is not None, gain=data.gain),
        ordered=tuple(index for index in known if index not in level_counts),
        level_counts=level_counts,
        has_gaps=any(input_.has_gaps for input_ in known.values()),
        unit=data.unit,
        min_leaf=min_leaf,
        heavy_classes=tuple(sorted(range(data.classes), key=lambda k: -root.value[k])[:MAX_CLASS_ORDERS]),
        subsets=_subsets(data, max(level_counts.values(), default=0)) if tries_subsets else None,
        min_spacings=dict.fromkeys(spaced, C45_SPACING),
        many_valued=many_valued if len(many_valued) < len(data.inputs) else (),
    )


def in_rows(size: float, data: Dataset) -> int:
    """A number of rows, which the user may have given as a share of them all."""
    return size if isinstance(size, int) else math.ceil(size * data.target.rows)


def _subsets(data: Dataset, most_levels: int) -> exp.Table | None:
    members = [
        (levels, position, place)
        for levels in range(2, min(most_levels, MAX_EXHAUSTIVE_LEVELS) + 1)
        for position in range(1, 2 ** (levels - 1))
        for place in gray_subset(position, levels)
    ]
    if not members:
        return None
    columns = dict(zip(("levels", "position", "place"), zip(*members, strict=True), strict=True))
    return data.space.store(data.space.engine.constants(columns), "subsets")


class SplitFinder:
    def __init__(self, data: Dataset, root: Node) -> None:
        self._data = data
        self._search = plan_search(data, root)
        self._counter = Counter(data, self._search.measures)
        self._each_level: dict[int, EachLevel] = {}

    def find(
        self, descent: Descent, slots: Collection[int]
    ) -> tuple[dict[int, OrientedSplit], dict[int, int]]:
        """The best split of each of these slots that has one, and the branches that will need no counting."""
        data = self._data
        if not slots or not (self._search.ordered or self._search.level_counts):
            return {}, {}
        sums = self._counter.count(descent, slots)
        choices = self._choose(sums)
        if data.refined:
            choices = self._choose_exactly(descent, slots, sums, choices)
        splits = {slot: self._split(rows) for slot, rows in choices.items()}
        if splits and data.algorithm.missing == "surrogate":
            splits = with_surrogates(data, self._search, descent.rows, splits)
        # Fragments are rounded, so the children of a split that spreads rows do not add up to their parent.
        is_additive = not any(leaves_waiting(data, split) for split in splits.values())
        heavier = {
            slot: int(choice.right_weight > choice.left_weight)
            for slot, [choice, *_] in choices.items()
            if is_additive and choice.family != Family.EACH_LEVEL
        }
        return splits, self._counter.implied(descent, heavier)

    def close(self) -> None:
        self._counter.close()

    def _choose(self, sums: Relation) -> dict[int, list[Choice]]:
        found = sorted(
            map(Choice._make, self._data.space.fetch(best_splits(self._search, sums))), key=lambda c: c.slot
        )
        return {slot: list(rows) for slot, rows in groupby(found, key=lambda choice: choice.slot)}

    def _choose_exactly(
        self, descent: Descent, slots: Collection[int], coarse: Relation, choices: Mapping[int, list[Choice]]
    ) -> dict[int, list[Choice]]:
        data, reached, features = self._data, [descent[slot] for slot in slots], list(self._data.refined)
        # One unit wider, for the rounding of each row's outcome.
        nodes = {
            "slot": list(slots),
            "best": [float(choices[slot][0].gain) if slot in choices else 0.0 for slot in slots],
            "lowest": [found.scale.scaled(found.low) * data.gain - 1 for found in reached],
            "highest": [found.scale.scaled(found.high) * data.gain + 1 for found in reached],
        }
        engine = data.space.engine
        wanted = refinement.promising_bins(
            self._search, engine.dialect, coarse, features, engine.constants(nodes)
        )
        promising = data.space.store(wanted, "promising")
        sums = refinement.refined(
            self._search,
            data.layout,
            features,
            rows=descent.rows,
            slots=None if data.classes else slot_table(data, descent, slots),
            coarse=coarse,
            promising=promising,
            members=self._members,
        )
        exact = self._choose(sums)
        data.space.drop(promising)
        return exact

    @cached_property
    def _members(self) -> exp.Table:
        data = self._data
        return data.space.store(refinement.members(data.rows, data.layout, list(data.refined)), "members")

    def _split(self, rows: Sequence[Choice]) -> OrientedSplit:
        choice, rule = rows[0], self._data.algorithm.missing
        test = self._test(rows)
        if rule in ("spread", "stop"):
            return OrientedSplit(test, "spread" if rule == "spread" else "stop")
        if rule == "learn" and choice.known_weight < choice.node_weight:
            missing = 1 - choice.missing_left
        elif choice.left_weight == choice.right_weight:
            missing = 1 - choice.lean
        else:
            missing = int(choice.right_weight > choice.left_weight)
        return OrientedSplit(test, missing, left=choice.lean)

    def _test(self, rows: Sequence[Choice]) -> Test:
        choice = rows[0]
        feature, position = choice.feature, choice.position
        codes = range(1, len(self._data.inputs[feature].levels) + 1)
        if choice.family == Family.EACH_LEVEL:
            if feature not in self._each_level:
                self._each_level[feature] = EachLevel(feature, tuple((code,) for code in codes))
            return self._each_level[feature]
        if choice.left_weight == choice.known_weight and choice.known_weight < choice.node_weight:
            if not choice.missing_left:
                return IsMissing(feature)
        if choice.family == Family.THRESHOLD:
            assert choice.high is not None
            return Cut.between(self._data.algorithm, feature, position, choice.high)
        if choice.family == Family.ONE_LEVEL:
            return Groups(feature, ((int(position),), tuple(code for code in codes if code != position)))
        is_subset = choice.family == Family.SUBSET
        left = set(gray_subset(int(position), len(rows))) if is_subset else range(1, int(position) + 1)
        sides = {int(row.level or 0): row.place in left for row in rows}
        return Groups(
            feature, tuple(tuple(c for c in sorted(sides) if sides[c] == side) for side in (True, False))
        )
