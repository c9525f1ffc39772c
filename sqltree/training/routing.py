"""A level's splits as the small tables that the routing query joins to."""

import sys
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from sqlglot import exp

from sqltree.model import Groups, Split, Test
from sqltree.model.tree import branch_count
from sqltree.queries.prepare.source import Relation
from sqltree.queries.search.routing import Stage, Way, routed
from sqltree.training.dataset import Dataset
from sqltree.training.splits import Cut, EachLevel


class Move(NamedTuple):
    """The rows of `slot` go to `children`. Where the split names no branch for them, some go to `waiting`."""

    slot: int
    split: Split
    children: range

    @property
    def waiting(self) -> int:
        return self.children.stop

    def sibling(self, child: int) -> int:
        """The other child of a two-way split."""
        return self.children[child == self.children.start]


def plan_moves(data: Dataset, splits: Sequence[tuple[int, Split]]) -> list[Move]:
    """Number the next level's slots. A slot may come with several splits, and its rows then take each."""
    moves, base = [], 0
    for slot, split in splits:
        moves.append(Move(slot, split, range(base, base + branch_count(split.test))))
        base = moves[-1].waiting + leaves_waiting(data, split)
    return moves


def leaves_waiting(data: Dataset, split: Split) -> bool:
    return isinstance(split.missing, str) and data.inputs[split.test.feature].has_gaps


def route(data: Dataset, rows: Relation, moves: Sequence[Move]) -> exp.Query:
    table: dict[str, list[float]] = {
        "slot": [move.slot for move in moves],
        "base": [move.children.start for move in moves],
        "otherwise": [
            move.children[move.split.missing] if isinstance(move.split.missing, int) else move.waiting
            for move in moves
        ],
    }
    listed, stages = _Listed(data), []
    chains = [_chain(data, move.split) for move in moves]
    for n in range(max(map(len, chains))):
        # A short chain repeats its last test, which again has no answer.
        tests = [chain[min(n, len(chain) - 1)] for chain in chains]
        fields = [data.layout.keys[test.feature] for test in tests]
        places = {name: place for place, name in enumerate(dict.fromkeys(field.column for field in fields))}
        ways, cuts = zip(*(_way(test, listed) for test in tests), strict=True)
        stages.append(Stage(list(places), set(fields), set(ways)))
        table[f"place{n}"] = [places[field.column] for field in fields]
        table[f"way{n}"] = [int(way) for way in ways]
        # Whole keys are quicker to compare with whole cuts.
        is_whole = all(field.bits for field in fields)
        table[f"cut{n}"] = [int(min(cut, 2**62)) if is_whole else float(cut) for cut in cuts]
        if any(field.bits for field in fields):
            table[f"shift{n}"] = [field.shift for field in fields]
            table[f"mask{n}"] = [field.mask for field in fields]
    constants = data.space.engine.constants
    return routed(
        rows, data.layout, constants(table), stages, constants(listed.table) if listed.table else None
    )


def _chain(data: Dataset, split: Split) -> list[Test]:
    """The split's tests, up to the first that has an answer for every row."""
    tests = [split.test]
    for surrogate in split.surrogates:
        if isinstance(tests[-1], Cut) and not data.inputs[tests[-1].feature].has_gaps:
            break
        tests.append(surrogate)
    return tests


class _Listed:
    """The branch of each level of each subset test, under the test's own run of entries."""

    def __init__(self, data: Dataset) -> None:
        self.table: dict[str, list[int]] = defaultdict(list)
        self._data = data
        self._next = 0

    def add(self, test: Groups) -> int:
        start = self._next
        self._next += len(self._data.inputs[test.feature].levels)
        for branch, codes in enumerate(test.groups):
            self.table["entry"] += [start + int(code) for code in codes]  # type: ignore[arg-type]
            self.table["branch"] += [branch] * len(codes)
        return start


def _way(test: Test, listed: _Listed) -> tuple[Way, float]:
    match test:
        case Cut():
            return Way.BELOW if test.reverse else Way.ABOVE, test.value
        case EachLevel():
            return Way.EACH, 0
        case Groups():
            return Way.LISTED, listed.add(test)
    return Way.ABOVE, sys.float_info.max / 2  # no known key is above that
