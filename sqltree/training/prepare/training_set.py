"""Putting a fit together: its objective, its encoding, and its rows as numbers."""

import math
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
from sqltree.training.prepare.steering import Steering
from sqltree.training.prepare.target import Target


@dataclass(frozen=True)
class TrainingSet:
    """What `prepare` makes. Each later stage is given only the parts that it needs."""

    target: Target
    steering: Steering
    encoding: Encoding
    form: HistogramFormat
    rows: TrainingRows  # to grow and prune on
    size: int  # their number; in a sample, roughly
    folds: int  # to cross-validate on
    lightest_weight: float
    unsampled: tuple[SourceRows, Objective] | None  # all the rows, if `rows` are a sample

    @property
    def segment_sizes(self) -> list[int]:
        """The number of rows in each segment, or else in the one tree."""
        if self.steering.segment_feature is None:
            return [self.size]
        profile = self.encoding.features[self.steering.segment_feature]
        return [*profile.level_rows, *[self.size - profile.known] * profile.has_gaps]


def prepare(
    spaces: Workspaces,
    algorithm: Algorithm,
    target: Target,
    steering: Steering,
    fold_column: FeatureProfile | None = None,
) -> TrainingSet:
    """Choose the sample, the bins and the units. In DuckDB, stage the rows."""
    space, classes, features = spaces.data, len(target.classes), steering.profiles
    tuning, stores = space.engine.tuning, space.engine.stores_rows
    sample = plan_sample(algorithm, target, features)
    drawn, size = (sample.target, sample.rows) if sample else (target, target.rows)
    is_multiway = algorithm.categorical_split == "multiway" and any(each.levels for each in features)
    has_class_rows = not is_multiway and tuning.has_class_rows(classes, size)
    is_constrained = algorithm.is_constrained or any(each.is_ordinal for each in features)
    # Surrogates and C4.5's penalty need every key's sums, and the bounds on a bin know no constraints.
    may_refine = stores and algorithm.missing == "learn" and not has_class_rows and not is_constrained
    encoding = encode(spaces, algorithm, target, steering, may_refine)

    merges = stores and _is_mostly_repeats(encoding, classes)
    spreads = algorithm.missing == "spread" and any(each.has_gaps for each in features)
    fixed_point = drawn.fixed_point(merges=merges, spreads=spreads)
    counts_rows = fixed_point.is_weighted and (algorithm.min_leaf_rows(size) > 1 or algorithm.varies_min_leaf)
    form = HistogramFormat(drawn.objective(algorithm.criterion, fixed_point), counts_rows, has_class_rows)

    folds = len(fold_column.levels) if fold_column else algorithm.folds
    held_out = algorithm.validation_fraction * algorithm.holds_out
    numbers = RowNumbers(
        encoding,
        drawn,
        fixed_point,
        sample.draw if sample else None,
        folds,
        held_out,
        fold_column,
        steering.segment_feature,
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
        target,
        steering,
        encoding,
        form,
        rows,
        size,
        folds,
        drawn.weights.lightest if drawn.weights else 1.0,
        unsampled,
    )


def _is_mostly_repeats(encoding: Encoding, classes: int) -> bool:
    """Say whether a large table's bins allow so few combinations that equal rows are worth merging."""
    counts = encoding.bin_counts
    combinations = math.prod(
        counts.get(i, encoding.rows) + x.has_gaps for i, x in enumerate(encoding.features)
    )
    return encoding.is_large and not encoding.refined and 0 < 2 * combinations * classes < encoding.rows
