"""Staging: the user's rows as a scratch table of numbers, which is all that the grower reads."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from sqlglot import exp

from sqltree.algorithms import Algorithm
from sqltree.engines.base import Workspace, by_column
from sqltree.queries.prepare import staging
from sqltree.queries.prepare.bins import Binning, bin_count, binned
from sqltree.queries.prepare.keys import Input, key_column, keyed
from sqltree.queries.prepare.staging import Field, Layout
from sqltree.sql.build import Expr, column, double, named, query, sql, table
from sqltree.training.bins import choose_bins
from sqltree.training.target import Target, headroom

# max_bins="auto" is exact up to this many rows, and has AUTO_BINS bins past it.
SMALL_TABLE_ROWS = 100_000
AUTO_BINS = 255

# From this many rows, and this many keys to sort, an exact search is quicker if it starts from bins.
MIN_REFINED_ROWS = 15_000
MIN_REFINED_KEYS = 300_000


@dataclass(frozen=True)
class Dataset:
    space: Workspace
    algorithm: Algorithm
    target: Target
    inputs: tuple[Input, ...]
    max_bins: int | None  # None if the search is exact
    binnings: Mapping[int, Binning]
    layout: Layout
    unit: float  # a weight of 1, in the column w
    row_unit: float  # one row, in the column n
    folds: int  # to cross-validate on
    rows: exp.Table

    @property
    def classes(self) -> int:
        return len(self.target.classes)

    @property
    def refined(self) -> list[int]:
        """The features whose bins only lead an exact search to the keys worth trying."""
        return [] if self.max_bins else list(self.binnings)

    @property
    def magnifier(self) -> float:
        """The factor that gives weighted amounts from -1 to 1 all the digits that their sum has room for."""
        return headroom(self.target.total_bound * self.unit)

    def constants(self, names: str, rows: Iterable[Sequence[float]]) -> exp.Query:
        """A small table of numbers, for a query to join to."""
        return self.space.engine.constants(by_column(names, rows))

    def is_binned(self, index: int) -> bool:
        """Whether splits on this feature compare its bins, rather than its keys."""
        return bool(self.max_bins) and index in self.binnings

    def is_float32(self, index: int) -> bool:
        return self.inputs[index].engine_type == self.space.engine.dialect.float32_type

    def bin(self, index: int) -> Expr:
        """From the columns of `keyed`. Without a binning, each key is a bin."""
        key, input_ = key_column(index), self.inputs[index]
        if index not in self.binnings:
            return key
        return binned(key, self.binnings[index], whole=input_.has_whole_keys, has_gaps=input_.has_gaps)

    def compared(self, index: int) -> Expr:
        return self.bin(index) if self.is_binned(index) else key_column(index)


def stage(
    space: Workspace, algorithm: Algorithm, target: Target, inputs: Sequence[Input], folds: Input | None
) -> Dataset:
    """`folds` is the column that names each row's fold, if there is one."""
    is_large = target.rows > SMALL_TABLE_ROWS
    max_bins = (AUTO_BINS if is_large else None) if algorithm.max_bins == "auto" else algorithm.max_bins
    ordered = {i: each for i, each in enumerate(inputs) if each.known and not each.feature.categorical}
    refines = not max_bins and _is_worth_refining(algorithm, target.rows, ordered.values())
    binned_ones = ordered if max_bins or refines else {}
    binnings = choose_bins(space, target.source, target.rows, binned_ones, max_bins or AUTO_BINS)

    sizes = {i: len(each.levels) for i, each in enumerate(inputs) if i not in ordered}
    sizes |= {index: bin_count(binning) for index, binning in binnings.items()}
    packs = space.engine.columnar and (is_large or refines)
    loose = tuple(Field(f"f{index}", each.has_gaps) for index, each in enumerate(inputs))
    bins = staging.packed(loose, sizes) if packs else loose
    keys = tuple(
        Field(f"x{index}", field.has_gaps) if refines and index in binnings else field
        for index, field in enumerate(bins)
    )

    # Where few combinations of bins are possible, a large table is mostly repeats.
    combinations = math.prod(sizes.get(i, target.rows) + each.has_gaps for i, each in enumerate(inputs))
    merges = is_large and keys == bins and 0 < 2 * combinations * len(target.classes) < target.rows
    spreads = algorithm.missing == "spread" and any(each.has_gaps for each in inputs)
    is_weighted = target.weights is not None
    data = Dataset(
        space,
        algorithm,
        target,
        tuple(inputs),
        max_bins,
        binnings,
        Layout(
            keys,
            bins,
            has_weight=is_weighted or spreads or merges,
            has_count=is_weighted and (spreads or merges),
        ),
        unit=target.weight_unit(divisible=spreads),
        row_unit=headroom(target.rows) if spreads else 1.0,
        folds=0 if not algorithm.cross_validates else len(folds.levels) if folds else int(algorithm.cv),
        rows=table("unstaged"),
    )
    return replace(data, rows=space.store(_staged_rows(data, folds, merges), "rows"))


def _is_worth_refining(algorithm: Algorithm, rows: int, ordered: Iterable[Input]) -> bool:
    """Surrogates and C4.5's penalty need every key's sums, so their exact search cannot start from bins."""
    many_valued = sum(not each.has_at_most_keys(AUTO_BINS) for each in ordered)
    is_much_to_sort = rows >= MIN_REFINED_ROWS and rows * many_valued >= MIN_REFINED_KEYS
    return is_much_to_sort and algorithm.missing == "learn"


def _staged_rows(data: Dataset, folds: Input | None, merges: bool) -> exp.Query:
    layout, target = data.layout, data.target
    values = {layout.keys[index]: _stored_key(data, index) for index in data.refined}
    for index, (input_, field) in enumerate(zip(data.inputs, layout.bins, strict=True)):
        is_whole = index in data.binnings or input_.feature.categorical
        value = sql("CAST(:x AS INT)", x=data.bin(index)) if is_whole and not field.bits else data.bin(index)
        values[field] = value
    amounts = {"w": target.stored_weight(data.unit), "n": double(data.row_unit)}
    outcome = (
        staging.narrowed(target.outcome, data.classes)
        if data.classes and layout.is_packed
        else target.outcome
    )
    own = [named(outcome, "y"), *(named(amounts[name], name) for name in layout.amounts)]
    fold = key_column(len(data.inputs)) if folds else _dealt_fold(data)
    rows = query(
        "SELECT 0 AS slot, y, :amounts, :fold, :fields FROM :keyed AS k",
        amounts=[column(name) for name in layout.amounts],
        fold=[named(fold, "fold")] if fold else [],
        fields=staging.field_columns(values),
        keyed=keyed(target.source, dict(enumerate([*data.inputs, *filter(None, [folds])])), own),
    )
    return staging.merged(rows, layout, [column("fold")] if fold else []) if merges else rows


def _stored_key(data: Dataset, index: int) -> Expr:
    """Every level rewrites the keys, so where width counts, they are no wider than their column."""
    is_narrow = data.layout.is_packed and data.is_float32(index) and not data.inputs[index].ranked
    return sql("CAST(:key AS FLOAT)", key=key_column(index)) if is_narrow else key_column(index)


def _dealt_fold(data: Dataset) -> Expr | None:
    """Folds count from 1. Of a share to validate on and the rest, the share is fold 1.

    Rows are dealt in the order of their target and features, so each fold gets its share of every class.
    """
    features = map(data.compared, range(len(data.inputs)))
    dealt = staging.dealt([column("y"), *features, *map(column, data.layout.amounts)])
    if data.folds:
        return sql("CAST(FLOOR(:u * :folds) + 1 AS INT)", u=dealt, folds=data.folds)
    if data.algorithm.holds_out:
        return sql(
            "CASE WHEN :u < :share THEN 1 ELSE 2 END",
            u=dealt,
            share=float(data.algorithm.validation_fraction),
        )
    return None
