"""Putting a fit together: its objective, its encoding, and the rows as a scratch table of numbers."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from sqlglot import exp

from sqltree.algorithms import Algorithm
from sqltree.engines.local import Workspaces
from sqltree.objectives.fixed_point import FixedPoint
from sqltree.queries.histograms.histogram import HistogramFormat
from sqltree.queries.prepare import staging
from sqltree.queries.prepare.keys import FeatureProfile, key_column, keyed
from sqltree.queries.prepare.layout import Field, Layout, field_columns, narrowed, packed
from sqltree.sql.build import Expr, all_of, column, columns, double, named, sql
from sqltree.training.histograms.rows import StagedTable
from sqltree.training.prepare.encoding import Encoding, encode
from sqltree.training.prepare.target import Target


@dataclass(frozen=True)
class TrainingSet:
    """What `prepare` makes. Each later stage is given only the parts that it needs."""

    encoding: Encoding
    form: HistogramFormat
    staged: StagedTable
    folds: int  # to cross-validate on
    lightest_weight: float


def prepare(
    spaces: Workspaces,
    algorithm: Algorithm,
    target: Target,
    features: Sequence[FeatureProfile],
    fold_column: FeatureProfile | None = None,
) -> TrainingSet:
    """Choose the bins and the units, and stage the rows."""
    tuning, classes = spaces.data.engine.tuning, len(target.classes)
    is_multiway = algorithm.categorical_split == "multiway" and any(each.levels for each in features)
    has_class_rows = not is_multiway and tuning.has_class_rows(classes, target.rows)
    # Surrogates and C4.5's penalty need every key's sums, so their exact search cannot start from bins.
    encoding = encode(
        spaces, algorithm, target, features, algorithm.missing == "learn" and not has_class_rows
    )

    merges = _is_mostly_repeats(encoding, classes)
    spreads = algorithm.missing == "spread" and any(each.has_gaps for each in features)
    fixed_point = target.fixed_point(merges=merges, spreads=spreads)
    counts_rows = fixed_point.is_weighted and algorithm.min_leaf_rows(target.rows) > 1
    form = HistogramFormat(target.objective(algorithm.criterion, fixed_point), counts_rows, has_class_rows)

    layout = _layout(encoding, fixed_point, packs=target.rows >= tuning.min_packed_rows)
    folds = (
        (len(fold_column.levels) if fold_column else int(algorithm.cv)) if algorithm.cross_validates else 0
    )
    fold = key_column(len(features)) if fold_column else _dealt_fold(encoding, layout, algorithm, folds)
    rows = _staged_rows(encoding, layout, target, fixed_point, fold, fold_column)
    if merges:
        rows = staging.merged(rows, layout, [column("fold")] if fold else [])
    lightest = target.weights.lightest if target.weights else 1.0
    return TrainingSet(encoding, form, StagedTable(spaces.data, rows, layout, fixed_point), folds, lightest)


def _is_mostly_repeats(encoding: Encoding, classes: int) -> bool:
    """Say whether a large table's bins allow so few combinations that equal rows are worth merging."""
    counts = encoding.bin_counts
    combinations = math.prod(
        counts.get(i, encoding.rows) + x.has_gaps for i, x in enumerate(encoding.features)
    )
    return encoding.is_large and not encoding.refined and 0 < 2 * combinations * classes < encoding.rows


def _layout(encoding: Encoding, fixed_point: FixedPoint, *, packs: bool) -> Layout:
    bins = tuple(Field(f"feature{index}", each.has_gaps) for index, each in enumerate(encoding.features))
    if packs:
        bins = packed(bins, encoding.bin_counts)
    refined = set(encoding.refined)
    keys = tuple(
        Field(f"exact{i}", field.has_gaps) if i in refined else field for i, field in enumerate(bins)
    )
    return Layout(keys, bins, fixed_point.columns)


def _staged_rows(
    encoding: Encoding,
    layout: Layout,
    target: Target,
    fixed_point: FixedPoint,
    fold: Expr | None,
    fold_column: FeatureProfile | None,
) -> exp.Query:
    fields: dict[Field, Expr] = {}
    for index in encoding.refined:  # every level rewrites the keys, so they are no wider than their column
        is_narrow = layout.is_packed and encoding.is_float32(index) and not encoding.features[index].ranked
        fields[layout.keys[index]] = sql(
            "CAST(:key AS FLOAT)" if is_narrow else ":key", key=key_column(index)
        )
    counts = encoding.bin_counts
    for index, field in enumerate(layout.bins):
        is_whole = index in counts and not field.bits
        fields[field] = sql("CAST(:bin AS INT)" if is_whole else ":bin", bin=encoding.bin(index))

    amounts = {"weight": target.stored_weight(fixed_point.unit), "row_count": double(fixed_point.row_unit)}
    own = [named(target.outcome, "target"), *(named(amounts[name], name) for name in layout.amounts)]
    profiles = dict(enumerate([*encoding.features, *filter(None, [fold_column])]))
    foreseen = [target.admits(), *(x.admits(key_column(i)) for i, x in profiles.items() if x.known)]
    if target.weights:
        foreseen.append(sql("weight >= 0"))
    outcome: Expr = column("target")
    if target.classes and layout.is_packed:
        outcome = narrowed(sql("GREATEST(target, 0)"), len(target.classes))
    values = [named(outcome, "target"), *columns(*layout.amounts), *([named(fold, "fold")] if fold else [])]
    return staging.staged(
        keyed(target.user_rows, profiles, own), all_of(foreseen), values + field_columns(fields)
    )


def _dealt_fold(encoding: Encoding, layout: Layout, algorithm: Algorithm, folds: int) -> Expr | None:
    """Deal the rows into folds, which count from 1. A share to validate on is fold 1, and the rest fold 2.

    Rows are dealt in the order of their target and features, so each fold gets its share of every class.
    """
    if not folds and not algorithm.holds_out:
        return None
    features = map(encoding.compared, range(len(encoding.features)))
    dealt = staging.dealt([column("target"), *features, *columns(*layout.amounts)])
    if folds:
        return sql("CAST(FLOOR(:dealt * :folds) + 1 AS INT)", dealt=dealt, folds=folds)
    share = float(algorithm.validation_fraction)
    return sql("CASE WHEN :dealt < :share THEN 1 ELSE 2 END", dealt=dealt, share=share)
