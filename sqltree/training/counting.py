"""A level's sums by slot, feature and bin. A large node's are its parent's, less its siblings'."""

from collections.abc import Collection, Mapping, Sequence

from sqlglot import exp

from sqltree.queries.prepare.source import Relation
from sqltree.queries.search import sums
from sqltree.queries.search.sums import Measures
from sqltree.training.dataset import Dataset
from sqltree.training.descent import Descent
from sqltree.training.totals import Scale, scale_table

# In a smaller node, counting the rows costs less than subtracting the bins.
MIN_SUBTRACTED_ENTRIES = 2000


class Counter:
    """Keeps a level's sums until the next level's are made."""

    def __init__(self, data: Dataset, measures: Measures) -> None:
        self._data = data
        self._measures = measures
        self._kept: exp.Table | None = None
        self._kept_scales: dict[int, Scale] = {}
        # Sums by raw key are about as many as the rows, so there is nothing to gain by subtracting them.
        is_coarse = all(
            input_.feature.categorical or index in data.binnings or index in data.refined
            for index, input_ in enumerate(data.inputs)
        )
        self._subtracts = data.space.keeps_tables and (is_coarse or bool(data.binnings or data.refined))

    def count(self, descent: Descent, slots: Collection[int]) -> Relation:
        derived = self._derivable(descent, slots)
        counted = [slot for slot in slots if slot not in derived]
        siblings = [(sibling, slot) for slot, (_, others) in derived.items() for sibling in others]
        needed = sorted({*counted, *(sibling for sibling, _ in siblings)})
        parts = [self.count_afresh(descent, needed)] if needed else []
        if derived:
            ledger = [(slot, slot, 1) for slot in counted] + [
                (sibling, slot, -1) for sibling, slot in siblings
            ]
            parts = [self._booked(part, ledger) for part in parts]
            parts.append(
                self._booked(self._kept, [(parent, slot, 1) for slot, (parent, _) in derived.items()])
            )
        result = sums.added_up(parts, self._measures)

        is_parent = (
            self._subtracts and max(descent[slot].entries for slot in slots) >= 2 * MIN_SUBTRACTED_ENTRIES
        )
        stored = (
            self._data.space.store(result, "sums") if is_parent or derived or self._data.refined else None
        )
        self.close()
        if stored:
            self._kept, self._kept_scales = stored, {slot: descent[slot].scale for slot in slots}
        return stored or result

    def count_afresh(self, descent: Descent, slots: Sequence[int]) -> exp.Query:
        data = self._data
        wanted = slot_table(data, descent, slots)
        counts = sums.counted(descent.rows, data.layout, self._measures, wanted, rereads=wanted is None)
        return sums.by_slot(counts, self._measures)

    def close(self) -> None:
        if self._kept:
            self._data.space.drop(self._kept)
        self._kept, self._kept_scales = None, {}

    def _derivable(self, descent: Descent, slots: Collection[int]) -> Mapping[int, tuple[int, list[int]]]:
        """The slots to get by subtraction, each with its parent and its siblings."""
        derived = {}
        for move in descent.moves:
            if move.slot not in self._kept_scales or move.slot in descent.spread_slots:
                continue
            children = [child for child in move.children if descent[child].entries]
            largest = max(children, key=lambda child: descent[child].entries)
            others = [child for child in children if child != largest]
            saved = descent[largest].entries - sum(descent[c].entries for c in others if c not in slots)
            is_alike = all(descent[child].scale == self._kept_scales[move.slot] for child in children)
            if largest in slots and is_alike and saved >= MIN_SUBTRACTED_ENTRIES:
                derived[largest] = (move.slot, others)
        return derived

    def _booked(self, source: Relation | None, ledger: Sequence[tuple[int, int, int]]) -> exp.Query:
        assert source is not None
        columns = dict(zip(("source", "slot", "sign"), zip(*ledger, strict=True), strict=True))
        return sums.booked(source, self._measures, self._data.space.engine.constants(columns))


def slot_table(data: Dataset, descent: Descent, slots: Collection[int]) -> exp.Query | None:
    """What picks these slots' rows out, or None if they are all there is and need no scale."""
    if not data.classes:
        return scale_table(data, {slot: descent[slot].scale for slot in slots})
    if sum(descent[slot].entries for slot in slots) == descent.entries and isinstance(
        descent.rows, exp.Table
    ):
        return None
    return data.space.engine.constants({"slot": list(slots)})
