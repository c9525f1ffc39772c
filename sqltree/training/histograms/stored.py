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
from sqltree.training.histograms.descent import Descent, add_up_nodes
from sqltree.training.histograms.refinement import Refiner
from sqltree.training.histograms.routing import Move, are_foretold, foretold_totals, split_tables
from sqltree.training.histograms.source import HistogramSource, OpenNode
from sqltree.training.histograms.stored_rows import StoredRows
from sqltree.training.histograms.subtraction import LevelHistograms, heavier_children, totals_by_subtraction
from sqltree.training.splits.key_splits import OrientedSplit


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
        self._heirs: dict[int, int] = {}
        self._counter = Counter(spaces.data, rows.layout)
        min_rows = self._engine.tuning.min_subtracted_rows if has_few_bins else math.inf
        self._are_bins_whole = rows.layout.is_all_packed
        self._level = LevelHistograms(spaces.local, form, min_rows, are_bins_whole=self._are_bins_whole)

    def histograms(self, open_nodes: Sequence[OpenNode]) -> Relation:
        if open_nodes[0].limits.features is not None:  # children draw other features, so none is subtracted
            counts = self._counter.count_drawn(self._rows.relation, self._form, open_nodes)
            return histograms(self._form, counts, are_bins_whole=self._are_bins_whole)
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
        self._heirs = {}
        rows = sum(parents[node].stored_rows for node in splits)
        is_large = rows >= self._engine.tuning.min_rerouted_rows and not self._refiner
        is_foretold = are_foretold(splits.values())
        subtracts = is_large and all(isinstance(x, OrientedSplit) and x.weights for x in splits.values())
        # Many rows that are read only once a level can wait a few levels to be rewritten.
        most_levels = self._engine.tuning.max_unstored_levels if subtracts else 0
        self._unstored_levels = self._unstored_levels + 1 if self._unstored_levels < most_levels else 0
        moves = descent.route(splits.items(), keep=not (is_last or self._unstored_levels))
        if is_foretold:
            descent.settle(moves, partial(foretold_totals, moves))
        else:
            descent.settle(moves, partial(self._add_up_lighter, moves) if subtracts else None)
        for move in moves:
            children[move.node] = {child: descent[child] for child in move.children}
            heir = next((child for child in move.children if child in self._heirs), None)
            self._level.note_split(move.node, parents[move.node], children[move.node], heir)
        return children

    def close(self) -> None:
        for part in (self._counter, self._level, self._refiner, self._rows):
            if part:
                part.close()

    def _add_up_lighter(self, moves: Sequence[Move], parents: Mapping[int, Totals]) -> dict[int, Totals]:
        """Set the lighter children's rows aside, to be added up now and counted next."""
        objective, rows = self._form.objective, self._rows
        self._heirs = heavier_children(moves, parents, objective, self._engine.tuning.min_subtracted_rows)
        nodes = {node: parent for node, parent in parents.items() if node not in self._heirs}
        aside = self._counter.set_aside(rows.relation, self._form, nodes)
        lighter = StoredRows(rows.space, rows.layout, aside)
        add_up, check = (partial(add_up_nodes, each, objective) for each in (lighter, rows))
        return totals_by_subtraction(self._heirs, parents, objective, add_up, check)

    def _count(self, nodes: Mapping[int, Totals]) -> Relation:
        counter, has_others = self._counter, len(nodes) < len(self._descent.totals)
        found = counter.count_aside(self._form, nodes)
        return found or counter.count(self._rows.relation, self._form, nodes, has_others=has_others)
