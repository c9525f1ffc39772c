"""Keys: each feature as a number that sorts as its values do, and is NULL where they are missing."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from sqlglot import exp

from sqltree.model import Feature, Value
from sqltree.queries.prepare.source import Relation, Source
from sqltree.sql.build import Expr, column, integer, left_join, named, query, sql, union_all

# Up to this many levels, comparing with each is quicker than a join.
MAX_COMPARED_LEVELS = 16


@dataclass(frozen=True)
class Input:
    """A feature, and what its column holds. A category's key is its level's position, from 1."""

    feature: Feature
    engine_type: str
    known: int
    has_gaps: bool
    low: float = 0.0  # no key lies outside low to high
    high: float = 0.0
    ranked: bool = False  # a DOUBLE cannot stand for these values, so their ranks do
    has_nan: bool = False
    levels: tuple[Value, ...] = ()
    codes: exp.Query | None = None  # gives `level` and `code`

    @property
    def has_whole_keys(self) -> bool:
        return self.ranked or self.feature.categorical or self.feature.kind in ("integer", "date")

    def has_at_most_keys(self, most: int) -> bool:
        """As far as its range alone can show."""
        return self.has_whole_keys and self.high - self.low < most


def key_column(index: int) -> exp.Column:
    return column(f"k{index}")


def level_codes(stored: Relation, index: int) -> exp.Query:
    return query("SELECT level, code FROM :stored AS l WHERE feature = :index", stored=stored, index=index)


def keyed(source: Source, inputs: Mapping[int, Input], others: Sequence[Expr] = ()) -> exp.Query:
    """The source's rows, as a `key_column` for each input, and any other columns."""
    columns, joins = list(others), []
    for index, input_ in inputs.items():
        if input_.codes and len(input_.levels) > MAX_COMPARED_LEVELS:
            alias, value = f"l{index}", source.value(input_.feature, may_be_nan=False)
            on = sql(":level = :value", level=column("level", alias), value=value)
            joins.append(left_join(input_.codes, alias, on))
            key: Expr = column("code", alias)
        else:
            key = _key(source, input_)
        columns.append(named(key, key_column(index).name))
    return source.select(columns, joins)


def _key(source: Source, input_: Input) -> Expr:
    if not input_.known:
        return sql("CAST(NULL AS INT)")
    if input_.feature.categorical:
        return source.lookup(input_.feature, [(v, integer(code)) for code, v in enumerate(input_.levels, 1)])
    if input_.ranked:
        rank = "CASE WHEN :x IS NOT NULL THEN CAST(DENSE_RANK() OVER (ORDER BY :x NULLS LAST) AS DOUBLE) END"
        return sql(rank, x=source.value(input_.feature))
    return source.number(input_.feature, may_be_nan=input_.has_nan)


def values_around(features: Sequence[tuple[int, exp.Query, exp.Query]]) -> exp.Query:
    """For each probe, the greatest value whose key is at most its own, and the least whose key is at least.

    Each feature comes with a query of `k` and `x`, a key and a value, and one of `k`, the probes.
    """
    return union_all(
        query(
            """
            SELECT :index AS feature, k, below, above FROM (
                SELECT k, is_probe,
                       MAX(most) OVER (ORDER BY k, is_probe ROWS UNBOUNDED PRECEDING) AS below,
                       MIN(fewest) OVER (ORDER BY k DESC, is_probe ROWS UNBOUNDED PRECEDING) AS above
                FROM (SELECT CAST(k AS DOUBLE) AS k, 0 AS is_probe, MIN(x) AS fewest, MAX(x) AS most
                      FROM :rows AS r WHERE k IS NOT NULL GROUP BY k
                      UNION ALL SELECT k, 1, NULL, NULL FROM :probes AS p) AS merged
            ) AS around WHERE is_probe = 1
            """,
            index=index,
            rows=rows,
            probes=probes,
        )
        for index, rows, probes in features
    )
