"""Putting a fit together: its objective, its encoding, and its rows as numbers."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from sqltree.algorithms import Algorithm
from sqltree.engines.local import Workspaces
from sqltree.objectives.objective import Objective
from sqltree.queries.histograms.histogram import HistogramFormat
from sqltree.queries.prepare.keys import FeatureProfile
from sqltree.training.histograms.recounted_rows import SourceRows
from sqltree.training.histograms.rows import TrainingRows
from sqltree.training.histograms.stored_rows import StagedTable
from sqltree.training.prepare.encoding import Encoding, encode
from sqltree.training.prepare.numbering import RowNumbers
from sqltree.training.prepare.sampling import plan_sample
from sqltree.training.prepare.target import Target


@dataclass(frozen=True)
class TrainingSet:
    """What `prepare` makes. Each later stage is given only the parts that it needs."""

    encoding: Encoding
    form: HistogramFormat
    rows: TrainingRows  # to grow and prune on
    size: int  # their number; in a sample, roughly
    folds: int  # to cross-validate on
    lightest_weight: float
    unsampled: tuple[SourceRows, Objective] | None  # all the rows, if `rows` are a sample


def prepare(
    spaces: Workspaces,
    algorithm: Algorithm,
    target: Target,
    features: Sequence[FeatureProfile],
    fold_column: FeatureProfile | None = None,
) -> TrainingSet:
    """Choose the sample, the bins and the units. In DuckDB, stage the rows."""
    space, classes = spaces.data, len(target.classes)
    tuning, stores = space.engine.tuning, space.engine.stores_rows
    sample = plan_sample(algorithm, target, features)
    drawn, size = (sample.target, sample.rows) if sample else (target, target.rows)
    is_multiway = algorithm.categorical_split == "multiway" and any(each.levels for each in features)
    has_class_rows = not is_multiway and tuning.has_class_rows(classes, size)
    # Surrogates and C4.5's penalty need every key's sums, so their exact search cannot start from bins.
    may_refine = stores and algorithm.missing == "learn" and not has_class_rows
    encoding = encode(spaces, algorithm, target, features, may_refine)

    merges = stores and _is_mostly_repeats(encoding, classes)
    spreads = algorithm.missing == "spread" and any(each.has_gaps for each in features)
    fixed_point = drawn.fixed_point(merges=merges, spreads=spreads)
    counts_rows = fixed_point.is_weighted and algorithm.min_leaf_rows(size) > 1
    form = HistogramFormat(drawn.objective(algorithm.criterion, fixed_point), counts_rows, has_class_rows)

    folds = len(fold_column.levels) if fold_column else int(algorithm.cv) if algorithm.cross_validates else 0
    held_out = algorithm.validation_fraction * algorithm.holds_out
    numbers = RowNumbers(
        encoding, drawn, fixed_point, sample.draw if sample else None, folds, held_out, fold_column
    )
    rows: TrainingRows
    if stores:
        layout = numbers.stored_layout(packs=size >= tuning.min_packed_rows)
        rows = StagedTable(
            space, numbers.staged(layout, merges=merges), layout, fixed_point, is_all=not sample
        )
    else:
        rows = SourceRows(space, encoding, numbers.keyed_layout(), numbers.keyed)
    unsampled = None
    if sample:
        whole = RowNumbers(encoding, target, target.fixed_point(spreads=spreads))
        objective = target.objective(algorithm.criterion, whole.fixed_point)
        unsampled = SourceRows(space, encoding, whole.keyed_layout(), whole.keyed), objective
    return TrainingSet(
        encoding, form, rows, size, folds, drawn.weights.lightest if drawn.weights else 1.0, unsampled
    )


def _is_mostly_repeats(encoding: Encoding, classes: int) -> bool:
    """Say whether a large table's bins allow so few combinations that equal rows are worth merging."""
    counts = encoding.bin_counts
    combinations = math.prod(
        counts.get(i, encoding.rows) + x.has_gaps for i, x in enumerate(encoding.features)
    )
    return encoding.is_large and not encoding.refined and 0 < 2 * combinations * classes < encoding.rows
