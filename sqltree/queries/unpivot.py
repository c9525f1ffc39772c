"""Grouping by many features at once: a row for each row and feature, and then one GROUP BY."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from sqlglot import exp

from sqltree.sql.build import Expr, Relation, column, columns, integer, named, pick, query, union_all

# Gives the rows, with at least the columns of these features.
RowsWith = Callable[[Sequence[int]], Relation]

# For each feature, its expression for each of the new columns.
FeatureValues = Mapping[int, Mapping[str, Expr]]


@dataclass(frozen=True)
class FeatureGrouping:
    """The shape of such queries that suits one engine and one size of table."""

    constants: Callable[[Mapping[str, Sequence[int]]], exp.Query]
    features_a_cross_join: int
    groups_each_feature: bool  # a GROUP BY for each feature, rather than one for all

    def reads_once(self, features: int) -> bool:
        return features <= (1 if self.groups_each_feature else self.features_a_cross_join)

    def unpivoted(self, rows_with: RowsWith, values: FeatureValues, kept: Sequence[Expr] = ()) -> exp.Query:
        """Give a row for each row and `feature`, with that feature's `values` and the `kept` columns."""
        features, size = list(values), self.features_a_cross_join
        return union_all(
            query(
                "SELECT :kept, feature, :picked FROM :rows AS wide_rows CROSS JOIN :features AS features",
                kept=kept,
                picked=[
                    named(pick(column("feature"), {index: values[index][name] for index in some}), name)
                    for name in values[some[0]]
                ],
                rows=rows_with(some),
                features=self.constants({"feature": some}),
            )
            for some in (features[start : start + size] for start in range(0, len(features), size))
        )

    def grouped(
        self,
        rows_with: RowsWith,
        values: FeatureValues,
        keys: Sequence[str],
        sums: Sequence[Expr],
        kept: Sequence[Expr] = (),
    ) -> exp.Query:
        """Give `feature`, the `keys` and the `sums` of each group. Both read `values` and `kept` columns."""
        if not self.groups_each_feature:
            return query(
                "SELECT feature, :keys, :sums FROM :rows AS feature_values GROUP BY feature, :keys",
                keys=columns(*keys),
                sums=sums,
                rows=self.unpivoted(rows_with, values, kept),
            )
        return union_all(
            query(
                """
                SELECT :index AS feature, :keys, :sums
                FROM (SELECT :kept, :own FROM :rows AS wide_rows) AS feature_values GROUP BY :keys
                """,
                index=integer(index),
                keys=columns(*keys),
                sums=sums,
                kept=kept,
                own=[named(value, name) for name, value in own.items()],
                rows=rows_with([index]),
            )
            for index, own in values.items()
        )
