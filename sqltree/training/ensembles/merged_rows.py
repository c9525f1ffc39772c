"""An ensemble's training set: the rows as bins, with equal rows merged so that they can be resampled."""

from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction

import numpy as np
from sqlglot import exp

from sqltree.algorithms import Algorithm
from sqltree.engines.base import Constants, Workspace
from sqltree.engines.local import Workspaces
from sqltree.objectives.fixed_point import FixedPoint, largest_unit
from sqltree.queries.ensembles import resampling
from sqltree.queries.histograms.histogram import HistogramFormat
from sqltree.queries.prepare import staging
from sqltree.queries.prepare.bins import Piece, bin_count
from sqltree.queries.prepare.layout import Layout
from sqltree.queries.prepare.staging import ONE_ROOT, Roots
from sqltree.sql.build import Expr, Relation, as_query, column, columns, named, select, sql, table, with_steps
from sqltree.training.histograms.recounted_rows import RecountedRows
from sqltree.training.histograms.rows import RoutedRows, TrainingRows
from sqltree.training.histograms.stored_rows import StagedTable, StoredRows
from sqltree.training.prepare.encoding import Encoding, encode
from sqltree.training.prepare.numbering import RowNumbers
from sqltree.training.prepare.steering import Steering
from sqltree.training.prepare.target import Target
from sqltree.training.prepare.training_set import TrainingSet

# A bootstrap's weights add up to no more than this many times the table's.
_HEADROOM = 16


class MergedRows(TrainingRows):
    """`relation` has `target`, the layout's amounts and bins, and `hashed`."""

    def __init__(self, space: Workspace, encoding: Encoding, layout: Layout, relation: Relation) -> None:
        self.space = space
        self.layout = layout
        self.relation, self._steps = relation, {}
        if not isinstance(relation, exp.Table):  # as a step, since SQLite's parser allows little nesting
            self.relation, self._steps = table("sqltree_merged"), {"sqltree_merged": relation}
        # To the recounted source, each bin is now a key, which is its own bin.
        own_bins = {i: (Piece(1.0, bin_count(x), Fraction(1)),) for i, x in encoding.binnings.items()}
        whole = tuple(
            replace(x, ranked=True) if i in own_bins else x for i, x in enumerate(encoding.features)
        )
        self._encoding = replace(encoding, features=whole, max_bins=None, binnings=own_bins)

    @property
    def units(self) -> Expr:
        """How many of the user's rows a merged row stands for."""
        return column(self.layout.amounts[-1])

    def start(self, roots: Roots = ONE_ROOT) -> RoutedRows:
        return self.routed(self.relation, self.layout, 1)

    def with_source(self, query: exp.Query) -> exp.Query:
        """Complete a query that reads `relation`."""
        return with_steps(query, **self._steps) if self._steps else query

    def routed(self, rows: Relation, layout: Layout, roots: int) -> RoutedRows:
        """Start rows that were made from these, and are in their roots already."""
        if self.space.engine.stores_rows:
            return StoredRows(self.space, layout, rows)
        is_stored = isinstance(rows, exp.Table) and rows != self.relation
        steps = {} if is_stored else {**self._steps, "sqltree_drawn": as_query(rows)}
        start = rows if is_stored else table("sqltree_drawn")
        return RecountedRows(self.space, self._encoding, layout, lambda _: start, roots, steps)


def prepare_ensemble(
    spaces: Workspaces, algorithm: Algorithm, target: Target, steering: Steering
) -> tuple[TrainingSet, MergedRows]:
    """Choose the bins and the units. In DuckDB, stage the rows."""
    space, weights, tuning = spaces.data, target.weights, spaces.data.engine.tuning
    encoding = encode(spaces, algorithm, target, steering, may_refine=False)
    total = _HEADROOM * (weights.bound if weights else target.rows)
    # Whole weights from 1 are taken for repeats of a row, and are resampled as those would be.
    are_counts = not weights or (weights.are_whole and weights.lightest == 1 and largest_unit(total) >= 1)
    amounts = ("weight", "row_count")[: 1 + bool(weights)]
    staged = FixedPoint(
        target.rows, total, bool(weights), 1.0 if are_counts else largest_unit(total), 1.0, amounts
    )
    numbers = RowNumbers(encoding, target, staged)
    if space.engine.stores_rows:
        layout = numbers.stored_layout(packs=True)
        merged = numbers.staged(layout, merges=True)
    else:
        layout = numbers.keyed_layout()
        bins = [named(encoding.whole_bin(i), field.column) for i, field in enumerate(layout.keys)]
        binned = select(numbers.keyed(range(len(bins))), *columns("node", "target", *amounts), *bins)
        merged = staging.merged(binned, layout, [])
    relation: Relation = resampling.with_hash(merged, _hashed_values(encoding, layout, target))
    if space.engine.stores_rows:
        relation = StagedTable(space, relation, layout, staged, is_all=True).table  # type: ignore[arg-type]

    fixed_point = replace(staged, is_weighted=False, columns=("weight",)) if are_counts else staged
    rows = MergedRows(space, encoding, replace(layout, amounts=fixed_point.columns), relation)
    form = HistogramFormat(
        target.objective(
            algorithm.criterion if target.classes or not algorithm.loss else "squared_error", fixed_point
        ),
        counts_rows=not are_counts and algorithm.min_leaf_rows(target.rows) > 1,
        has_class_rows=tuning.has_class_rows(len(target.classes), target.rows),
    )
    return TrainingSet(target, steering, encoding, form, rows, target.rows, 0, 1.0, None), rows


def seeds(algorithm: Algorithm, samples: Sequence[int]) -> Constants:
    """Give the `spread` and `phase` that stand for each of these samples."""
    drawn = [np.random.RandomState([algorithm.random_state or 0, x, 1]).random_sample(2) for x in samples]
    return {"spread": [float(2**14 * (1 + x[0])) for x in drawn], "phase": [float(x[1]) for x in drawn]}


def _hashed_values(encoding: Encoding, layout: Layout, target: Target) -> list[tuple[Expr, float, bool]]:
    counts, values = encoding.bin_counts, []
    for index, (profile, field) in enumerate(zip(encoding.features, layout.keys, strict=True)):
        if profile.known:
            size = counts.get(index) or max(abs(profile.low), abs(profile.high))
            values.append((_as_double(field.value()), float(size), profile.has_gaps))
    size = len(target.classes) or max(abs(target.low), abs(target.high))
    return [*values, (_as_double(column("target")), size, False)]


def _as_double(value: Expr) -> Expr:
    return sql("CAST(:value AS DOUBLE)", value=value)
