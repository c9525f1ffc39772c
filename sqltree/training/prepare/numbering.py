"""The user's rows as the numbers that training reads: to be staged in a table, or read where they are."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from sqlglot import exp

from sqltree.objectives.fixed_point import FixedPoint
from sqltree.queries.prepare import staging
from sqltree.queries.prepare.keys import FeatureProfile, key_column, keyed
from sqltree.queries.prepare.layout import Field, Layout, field_columns, narrowed, packed
from sqltree.sql.build import Expr, Relation, all_of, column, columns, double, named, sql
from sqltree.training.prepare.encoding import Encoding
from sqltree.training.prepare.target import Target


@dataclass(frozen=True)
class RowNumbers:
    encoding: Encoding
    target: Target
    fixed_point: FixedPoint
    draw: Callable[[Relation], exp.Query] | None = None  # the sample, if there is one
    folds: int = 0  # to cross-validate on
    held_out: float = 0.0  # the share to validate on
    fold_column: FeatureProfile | None = None
    segment_feature: int | None = None  # each segment is dealt into folds on its own

    def keyed_layout(self) -> Layout:
        gaps = list(enumerate(each.has_gaps for each in self.encoding.features))
        keys, bins = (
            tuple(Field(f"{name}{i}", has_gaps) for i, has_gaps in gaps) for name in ("key", "feature")
        )
        return Layout(keys, bins, self.fixed_point.columns, carries_bins=False)

    def keyed(self, features: Sequence[int]) -> exp.Query:
        """Give the rows at the root, with at least these features' keys."""
        needs_all = self.draw or self.folds or self.held_out
        rows = self._keyed(self._profiles if needs_all else features)
        values = [*columns("target", *self.fixed_point.columns), *self._fold(), *map(key_column, features)]
        return staging.at_root(rows, values)

    def stored_layout(self, *, packs: bool) -> Layout:
        bins, refined = self.keyed_layout().bins, set(self.encoding.refined)
        if packs:
            bins = packed(bins, self.encoding.bin_counts)
        keys = tuple(Field(f"exact{i}", x.has_gaps) if i in refined else x for i, x in enumerate(bins))
        return Layout(keys, bins, self.fixed_point.columns)

    def staged(self, layout: Layout, *, merges: bool) -> exp.Query:
        """Give the rows at the root, in a stored layout. Only those that the profile foresaw fit."""
        encoding, target, fields = self.encoding, self.target, {}
        for index in encoding.refined:
            # Every level rewrites the keys, so they are no wider than their column.
            is_narrow = (
                layout.is_packed and encoding.is_float32(index) and not encoding.features[index].ranked
            )
            fields[layout.keys[index]] = sql("CAST(:x AS FLOAT)" if is_narrow else ":x", x=key_column(index))
        for index, field in enumerate(layout.bins):
            fields[field] = encoding.bin(index) if field.bits else encoding.whole_bin(index)
        foreseen = [target.admits(), *(x.admits(key_column(i)) for i, x in self._profiles.items() if x.known)]
        if target.weights:
            foreseen.append(sql("weight >= 0"))
        outcome: Expr = column("target")
        if target.classes and layout.is_packed:
            outcome = narrowed(outcome, len(target.classes))
        fold = self._fold()
        values = [named(outcome, "target"), *columns(*layout.amounts), *fold, *field_columns(fields)]
        # As one condition: DuckDB takes minutes to plan thousands of separate ones.
        is_foreseen = sql("CASE WHEN :all THEN 1 ELSE 0 END = 1", all=all_of(foreseen))
        rows = staging.at_root(self._keyed(self._profiles), values, is_foreseen)
        return staging.merged(rows, layout, columns("fold") if fold else []) if merges else rows

    @property
    def _profiles(self) -> dict[int, FeatureProfile]:
        return dict(enumerate([*self.encoding.features, *filter(None, [self.fold_column])]))

    def _keyed(self, features: Iterable[int]) -> exp.Query:
        target, fixed_point, profiles = self.target, self.fixed_point, self._profiles
        amounts = {
            "weight": target.stored_weight(fixed_point.unit),
            "row_count": double(fixed_point.row_unit),
        }
        own = [named(target.outcome, "target"), *(named(amounts[name], name) for name in fixed_point.columns)]
        rows = keyed(target.user_rows, {index: profiles[index] for index in features}, own)
        return self.draw(rows) if self.draw else rows

    def _fold(self) -> list[Expr]:
        """Give the column `fold`, from 1, if there is one. A share to validate on is 1, and the rest 2.

        Rows are dealt in the order of their target and features, so each fold gets its share of every class.
        """
        if self.fold_column:
            return [named(key_column(len(self.encoding.features)), "fold")]
        if not self.folds and not self.held_out:
            return []
        features = map(self.encoding.compared, range(len(self.encoding.features)))
        segment = None if self.segment_feature is None else key_column(self.segment_feature)
        dealt = staging.dealt([column("target"), *features, *columns(*self.fixed_point.columns)], segment)
        if self.folds:
            return [sql("CAST(FLOOR(:dealt * :folds) + 1 AS INT) AS fold", dealt=dealt, folds=self.folds)]
        share = float(self.held_out)
        return [sql("CASE WHEN :dealt < :share THEN 1 ELSE 2 END AS fold", dealt=dealt, share=share)]
