"""Staging: the user's rows as a scratch table of numbers, which is all that the grower reads."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from sqlglot import exp

from sqltree.algorithms import Algorithm
from sqltree.engines.base import Workspace
from sqltree.queries.build import Expr, column, double, named, query, sql
from sqltree.queries.prepare import staging
from sqltree.queries.prepare.bins import Binning, bin_count, binned
from sqltree.queries.prepare.keys import Input, key_column, keyed
from sqltree.queries.prepare.staging import Field, Layout
from sqltree.training.bins import choose_bins
from sqltree.training.target import Target, headroom

# max_bins="auto" is exact up to this many rows, and has AUTO_BINS bins past it.
SMALL_TABLE_ROWS = 100_000
AUTO_BINS = 255


@dataclass(frozen=True)
class Dataset:
    """`binnings` are for the features whose keys are staged as bins; `refined` ones have both."""

    space: Workspace
    algorithm: Algorithm
    target: Target
    inputs: tuple[Input, ...]
    binnings: Mapping[int, Binning]
    refined: tuple[int, ...]
    layout: Layout
    rows: exp.Table
    unit: float  # a weight of 1
    row_unit: float  # one row, in the column n
    folds: int  # to cross-validate on

    @property
    def classes(self) -> int:
        return len(self.target.classes)

    @property
    def gain(self) -> float:
        """The factor that gives weighted amounts from -1 to 1 all the digits that their sum has room for."""
        return headroom(self.target.total_bound * self.unit)

    def staged_key(self, index: int) -> Expr:
        """A feature's key as it was staged, from the columns of `keyed`."""
        return _staged_key(index, self.inputs[index], self.binnings.get(index))


def stage(
    space: Workspace, algorithm: Algorithm, target: Target, inputs: Sequence[Input], folds: Input | None
) -> Dataset:
    """`folds` is the column that names each row's fold, if there is one."""
    is_large = target.rows > SMALL_TABLE_ROWS
    most = algorithm.max_bins if isinstance(algorithm.max_bins, int) else AUTO_BINS
    is_exact = algorithm.max_bins is None or (algorithm.max_bins == "auto" and not is_large)
    # Surrogates and C4.5's penalty need every key's sums, so for them exact search cannot start from bins.
    refines = is_exact and is_large and algorithm.missing == "learn"
    ordered = {
        i: input_ for i, input_ in enumerate(inputs) if input_.known and not input_.feature.categorical
    }
    binnings = (
        choose_bins(space, target.source, target.rows, ordered, most) if refines or not is_exact else {}
    )
    refined = tuple(index for index in binnings if refines)

    sizes = {
        index: bin_count(binnings[index]) if index in binnings else len(input_.levels)
        for index, input_ in enumerate(inputs)
        if index in binnings or index not in ordered
    }
    words = staging.packed(sizes) if is_large and space.engine.columnar else {}
    bins = tuple(words.get(index, Field(f"f{index}")) for index in range(len(inputs)))
    keys = tuple(Field(f"x{index}") if index in refined else field for index, field in enumerate(bins))

    # Where few combinations of bins are possible, a large table is mostly repeats.
    combinations = math.prod(size + inputs[index].has_gaps for index, size in sizes.items()) * len(
        target.classes
    )
    merges = is_large and not refined and len(sizes) == len(inputs) and 0 < combinations < target.rows / 2
    spreads = algorithm.missing == "spread" and any(input_.has_gaps for input_ in inputs)
    is_weighted = target.weights is not None
    layout = Layout(keys, bins, is_weighted or spreads or merges, is_weighted and (spreads or merges))
    unit, row_unit = target.weight_unit(divisible=spreads), headroom(target.rows) if spreads else 1.0

    values = [(keys[index], key_column(index), True) for index in refined]
    for index, input_ in enumerate(inputs):
        value = _staged_key(index, input_, binnings.get(index))
        is_plain = index in words or index not in sizes
        values.append((bins[index], value if is_plain else sql("CAST(:x AS INT)", x=value), input_.has_gaps))
    amounts = {"w": target.stored_weight(unit), "n": double(row_unit)}
    own = [named(target.outcome, "y"), *(named(amounts[name], name) for name in layout.amounts)]
    order = [
        column("y"),
        *(_staged_key(i, x, None if i in refined else binnings.get(i)) for i, x in enumerate(inputs)),
    ]
    fold = _fold(algorithm, [*order, *map(column, layout.amounts)], folds and key_column(len(inputs)))
    rows = query(
        "SELECT 0 AS slot, y, :amounts, :fold, :fields FROM :keyed AS k",
        amounts=[column(name) for name in layout.amounts],
        fold=[named(fold, "fold")] if fold else [],
        fields=staging.field_columns(values),
        keyed=keyed(target.source, dict(enumerate([*inputs, *filter(None, [folds])])), own),
    )
    stored = space.store(
        staging.merged(rows, layout, [column("fold")] * bool(fold)) if merges else rows, "rows"
    )
    lasting = {index: binning for index, binning in binnings.items() if index not in refined}
    fold_count = 0 if not algorithm.cross_validates else len(folds.levels) if folds else int(algorithm.cv)
    return Dataset(
        space, algorithm, target, tuple(inputs), lasting, refined, layout, stored, unit, row_unit, fold_count
    )


def _staged_key(index: int, input_: Input, binning: Binning | None) -> Expr:
    key = key_column(index)
    return binned(key, binning, whole=input_.has_whole_keys, has_gaps=input_.has_gaps) if binning else key


def _fold(algorithm: Algorithm, order: Sequence[Expr], named_fold: Expr | None) -> Expr | None:
    """Folds count from 1. Of a share to validate on and the rest, the share is fold 1."""
    if named_fold:
        return named_fold
    if algorithm.cross_validates:
        return sql("CAST(FLOOR(:u * :folds) + 1 AS INT)", u=staging.dealt(order), folds=int(algorithm.cv))
    if algorithm.holds_out:
        share = float(algorithm.validation_fraction)
        return sql("CASE WHEN :u < :share THEN 1 ELSE 2 END", u=staging.dealt(order), share=share)
    return None
