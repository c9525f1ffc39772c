"""The stored histogram source: it counts staged rows, and rewrites them as they descend."""

import math
from collections.abc import Mapping, Sequence
from functools import partial

from sqltree.engines.local import Workspaces
from sqltree.model import Split
from sqltree.objectives.totals import Totals
from sqltree.queries.histograms.histogram import HistogramFormat, histograms
from sqltree.queries.histograms.routes import labelled_by_child
from sqltree.sql.build import Relation
from sqltree.training.histograms.counting import Counter
from sqltree.training.histograms.descent import Descent
from sqltree.training.histograms.refinement import Refiner
from sqltree.training.histograms.routing import Move, are_foretold, foretold_totals, split_tables
from sqltree.training.histograms.source import HistogramSource, OpenNode
from sqltree.training.histograms.stored_rows import StoredRows
from sqltree.training.histograms.subtraction import LevelHistograms


class StoredSource(HistogramSource):
    def __init__(
        self,
        spaces: Workspaces,
        rows: StoredRows,
        roots: int,
        form: HistogramFormat,
        *,
        has_few_bins: bool,
        refiner: Refiner | None = None,
    ) -> None:
        """Without `has_few_bins`, there are about as many bins as rows, and subtraction gains nothing."""
        self._rows = rows
        self._descent = Descent(rows, form.objective, roots)
        self.roots = [self._descent[root] for root in range(roots)]
        self._engine = spaces.data.engine
        self._form = form
        self._refiner = refiner
        self._unstored_levels = 0
        self._counter = Counter(spaces.data, rows.layout)
        min_rows = self._engine.tuning.min_subtracted_rows if has_few_bins else math.inf
        self._level = LevelHistograms(spaces.local, form, min_rows)

    def histograms(self, open_nodes: Sequence[OpenNode]) -> Relation:
        nodes, rows = {node.number: node.totals for node in open_nodes}, self._rows
        values = sum(totals.stored_rows for totals in nodes.values()) * len(rows.layout.bins)
        keep = bool(self._refiner) or values >= self._engine.tuning.min_stored_values
        found = self._level.make(nodes, self._count, keep=keep)
        return self._refiner.opened(found, rows.relation, nodes) if self._refiner else found

    def branch_histograms(self, splits: Mapping[int, Split], form: HistogramFormat) -> Relation:
        rows = self._rows
        moves = [Move(node, Split(split.test, "stop"), range(2)) for node, split in splits.items()]
        tables = split_tables(moves, rows.layout.keys, self._engine.constants)
        labelled = labelled_by_child(rows.relation, rows.layout, tables)
        nodes = {node: self._descent[node] for node in splits}
        return histograms(form, self._counter.count(labelled, form, nodes, has_others=False))

    def descend(self, splits: Mapping[int, Split], *, is_last: bool) -> dict[int, dict[int, Totals]]:
        descent, parents, children = self._descent, self._descent.totals, {}
        self._counter.close()
        is_foretold = are_foretold(splits.values())
        moves = descent.route(splits.items(), keep=not is_last and self._stores_level(is_foretold))
        descent.settle(moves, partial(foretold_totals, moves) if is_foretold else None)
        for move in moves:
            children[move.node] = {child: descent[child] for child in move.children}
            self._level.note_split(move.node, parents[move.node], children[move.node])
        return children

    def close(self) -> None:
        for part in (self._counter, self._level, self._refiner, self._rows):
            if part:
                part.close()

    def _stores_level(self, is_foretold: bool) -> bool:
        """Say whether to rewrite the rows now. Many rows that are read only once a level can wait."""
        tuning, rows = self._engine.tuning, sum(node.stored_rows for node in self._descent.totals.values())
        may_wait = is_foretold and not self._refiner and rows >= tuning.min_rerouted_rows
        self._unstored_levels = (self._unstored_levels + 1) % (tuning.max_unstored_levels + 1) * may_wait
        return not self._unstored_levels

    def _count(self, nodes: Mapping[int, Totals]) -> Relation:
        has_others = len(nodes) < len(self._descent.totals)
        return self._counter.count(self._rows.relation, self._form, nodes, has_others=has_others)
