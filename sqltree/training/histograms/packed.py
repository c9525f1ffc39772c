"""The packed histogram source, for the many shallow trees of boosting: one statement a level, and no rewrite.

It needs every feature in a packed word, and an objective that sums its targets and foretells its totals.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import cache

from sqlglot import exp

from sqltree.engines.base import Workspace, by_column
from sqltree.engines.scratch import Scratch
from sqltree.model import Split
from sqltree.objectives.totals import Totals
from sqltree.queries.histograms import packed
from sqltree.queries.histograms.histogram import HistogramFormat
from sqltree.queries.prepare.layout import Layout
from sqltree.sql.build import Expr, Relation, case, column, integer, pick, reading, with_steps
from sqltree.training.histograms.descent import Descent
from sqltree.training.histograms.routing import foretold_totals, plan_moves
from sqltree.training.histograms.source import HistogramSource, OpenNode
from sqltree.training.histograms.stored_rows import StoredRows

# Gives a level's query, with or without subtraction, for rows that have at most so many different numbers.
Queries = Callable[[bool, int], exp.Query]


def level_queries(space: Workspace, layout: Layout, form: HistogramFormat) -> Queries:
    """Make the builder of a level's query. Each is rendered once, for all the trees."""
    fields = space.engine.constants(packed.field_table(layout))

    @cache
    def built(subtracts: bool, numbers: int) -> exp.Query:
        build = packed.child_histograms if subtracts else packed.own_histograms
        return space.engine.reusable(build(layout, form, fields, numbers))

    return built


class PackedSource(HistogramSource):
    def __init__(self, rows: StoredRows, roots: int, form: HistogramFormat, queries: Queries) -> None:
        self._rows = rows
        self._queries = queries
        self._scratch = Scratch(rows.space)
        self._totals = Descent(rows, form.objective, roots).totals
        self.roots = [self._totals.get(root, form.objective.no_rows) for root in range(roots)]
        # For each level so far, each split node's condition and its first child.
        self._levels: list[dict[int, tuple[Expr, int]]] = []
        self._kept: Relation | None = None
        self._is_counted = False
        values = sum(root.stored_rows for root in self.roots) * len(rows.layout.bins)
        self._subtracts = values >= rows.space.engine.tuning.min_subtracted_packed_values

    def histograms(self, open_nodes: Sequence[OpenNode]) -> Relation:
        if self._kept and self._is_counted:  # a second search of a level is for some of the same nodes
            return self._kept
        numbers, steps = [node.number for node in open_nodes], dict[str, Relation]()
        counted = dict(zip(numbers, numbers, strict=True))
        if self._kept:
            parents = {
                first + side: parent for parent, (_, first) in self._levels[-1].items() for side in (0, 1)
            }
            counted = {self._smaller_child(parents[node]): parents[node] for node in numbers}
            children = [(node, parents[node], int(node in counted)) for node in numbers]
            constants = self._rows.space.engine.constants(by_column("child parent is_counted", children))
            steps = {"parents": self._kept, "children": constants}
        rows = packed.numbered_rows(self._rows.relation, self._number(counted))
        query = self._queries(bool(self._kept), 1 << max(counted.values()).bit_length())
        if not self._subtracts:
            return with_steps(query, numbered_rows=rows)
        wanted = reading(query, numbered_rows=rows, **steps)  # set aside, even few rows are shared by threads
        self._kept = self._scratch.replace(wanted, "histograms", "Sum the rows by node, feature and bin.")
        self._is_counted = True
        return self._kept

    def descend(self, splits: Mapping[int, Split], *, is_last: bool) -> dict[int, dict[int, Totals]]:
        fields = self._rows.layout.keys
        moves = plan_moves(splits.items(), fields)
        self._totals = foretold_totals(
            moves, {child: self._totals[x.node] for x in moves for child in x.children}
        )
        self._levels.append(
            {node: (packed.goes_left(split, fields[split.test.feature]), to[0]) for node, split, to in moves}
        )
        self._is_counted = False
        return {move.node: {child: self._totals[child] for child in move.children} for move in moves}

    def close(self) -> None:
        self._scratch.clear()

    def _smaller_child(self, parent: int) -> int:
        first = self._levels[-1][parent][1]
        return min(first, first + 1, key=lambda child: self._totals[child].rows)

    def _number(self, numbers: Mapping[int, int]) -> Expr:
        """Build the CASE that gives the rows of these nodes their numbers, and all other rows NULL."""
        cells = packed.cells_a_node(self._rows.layout)
        answers = {node: integer(number * cells) for node, number in numbers.items()}
        for level in reversed(self._levels):
            answers = {
                node: case([(condition, answers.get(first) or exp.Null())], answers.get(first + 1))
                for node, (condition, first) in level.items()
                if first in answers or first + 1 in answers
            }
        return pick(
            column("node"), {root: answers.get(root) or exp.Null() for root in range(len(self.roots))}
        )
