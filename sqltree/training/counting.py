"""A level's sums by slot, feature and bin. A large node's are its parent's, less its sibling's."""

from collections.abc import Collection, Mapping, Sequence
from functools import cached_property

from sqlglot import exp

from sqltree.queries.prepare.source import Relation
from sqltree.queries.search import sums
from sqltree.queries.search.sums import Measures
from sqltree.sql.build import reading, table, union_all
from sqltree.training.dataset import Dataset
from sqltree.training.descent import Descent
from sqltree.training.routing import Move
from sqltree.training.scratch import Scratch

# With fewer rows than this in a level, one statement is quicker than several lean ones.
MIN_LARGE_LEVEL = 50_000

# The sums of this many values (rows by features) are stored, or an engine may join them backwards.
MIN_STORED_VALUES = 50_000

# In a smaller node, counting the rows costs less than subtracting the bins.
MIN_SUBTRACTED_ENTRIES = 2000

# Up to this size, planning a GROUP BY for each feature takes longer than one GROUP BY on every value.
MAX_UNPIVOTED_ENTRIES = 12_000
MAX_UNPIVOTED_FEATURES = 100

# Up to this size, planning the join that picks the slots takes longer than counting all of them.
MAX_UNFILTERED_ENTRIES = 2000


class LevelCounter:
    """Keeps a level's sums until the next level's are made."""

    def __init__(self, data: Dataset, measures: Measures) -> None:
        self._data = data
        self._measures = measures
        self._scratch = Scratch(data.space)
        self._kept: exp.Table | None = None

    def count(self, descent: Descent, slots: Collection[int]) -> Relation:
        """The sums of these slots, and in a small level perhaps of others too."""
        derived = {slot: move for slot, move in descent.implied.items() if slot in slots}
        own = [slot for slot in slots if slot not in derived]
        needed = sorted({*own, *(move.sibling(slot) for slot, move in derived.items())})
        result = sums.added_up(self._counted(descent, needed), self._measures)
        if descent.implied and self._kept:
            result = self._completed(result, self._kept, own, derived)
        has_many = descent.entries * len(self._data.inputs) >= MIN_STORED_VALUES
        if not (derived or self._data.refined or (has_many and self._data.space.keeps_tables)):
            self.close()
            return result
        self._kept = self._scratch.replace(result, "sums")
        return self._kept

    def of_root(self) -> exp.Query:
        return reading(self._by_feature, "part", sums.root_summands(self._data.rows), once=False)

    def in_one_statement(self, part: exp.Query, entries: int) -> exp.Query:
        """The counts of summands that are not stored."""
        if entries > MAX_UNPIVOTED_ENTRIES or len(self._data.inputs) > MAX_UNPIVOTED_FEATURES:
            return reading(self._by_feature, "part", part, once=True)
        return reading(self._unpivoted, "part", part, once=False)

    def implied(self, descent: Descent, heavier: Mapping[int, int]) -> dict[int, int]:
        """Of the heavier branches of these slots, those that the next level should get by subtraction."""
        large = {
            s: branch for s, branch in heavier.items() if descent[s].entries >= 2 * MIN_SUBTRACTED_ENTRIES
        }
        # Sums by raw key are about as many as the rows, so there is nothing to gain by subtracting them.
        is_coarse = self._data.binnings or all(x.levels for x in self._data.inputs)
        is_worth_it = sum(descent[slot].entries for slot in large) >= descent.entries / 2
        return large if self._kept and self._is_large(descent) and is_coarse and is_worth_it else {}

    def close(self) -> None:
        self._scratch.clear()
        self._kept = None

    def _is_large(self, descent: Descent) -> bool:
        return self._data.space.keeps_tables and descent.entries >= MIN_LARGE_LEVEL

    def _counted(self, descent: Descent, slots: Sequence[int]) -> exp.Query:
        data = self._data
        if descent.summands:
            return reading(self._by_feature, "part", descent.summands, once=False)
        counts_all = data.classes and descent.entries <= MAX_UNFILTERED_ENTRIES and not descent.implied
        wanted = None if counts_all else descent.slots(slots)
        part = sums.summands(descent.rows, data.layout, self._measures, wanted)
        if not self._is_large(descent):
            return self.in_one_statement(part, sum(descent[slot].entries for slot in slots))
        if descent.rows is data.rows and data.classes:
            return self.of_root()
        return reading(self._by_feature, "part", self._scratch.add(part, "part"), once=False)

    def _completed(
        self, counted: exp.Query, parents: exp.Table, own: Sequence[int], derived: Mapping[int, Move]
    ) -> exp.Query:
        """The sums of the `own` slots, which were counted, and of the `derived` ones, whose siblings were."""
        data, step, parts = self._data, table("counted"), []
        if own:
            parts.append(sums.of_slots(step, data.space.engine.constants({"slot": own})))
        if derived:
            rows = [(slot, move.slot, move.sibling(slot)) for slot, move in derived.items()]
            parts.append(
                sums.subtracted(parents, step, data.constants("slot parent sibling", rows), self._measures)
            )
        return reading(union_all(parts), "counted", counted, once=True)

    @cached_property
    def _by_feature(self) -> exp.Query:
        engine = self._data.space.engine
        counted = sums.counted_in_one_scan if engine.groups_in_one_scan else sums.counted
        return engine.reusable(counted(self._data.layout, self._measures))

    @cached_property
    def _unpivoted(self) -> exp.Query:
        engine = self._data.space.engine
        features = engine.constants({"feature": range(len(self._data.inputs))})
        return engine.reusable(sums.unpivoted(self._data.layout, self._measures, features))
