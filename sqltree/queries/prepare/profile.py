"""What must be known of a table before it is staged: its classes, weights, ranges and levels."""

from collections.abc import Mapping, Sequence

from sqlglot import exp

from sqltree.model import Feature
from sqltree.queries.prepare.source import Relation, Source
from sqltree.sql.build import Expr, integer, named, query, sql, union_all

# Greater weights are left out of a sum that could overflow.
MAX_SUMMED_WEIGHT = 10**9


def target_groups(source: Source, label: Expr, amount: Expr, weight: Expr | None, limit: int) -> exp.Query:
    """For each label: its rows, the range of `amount` in those that count, and facts about their weights."""
    columns = [named(label, "label"), named(amount, "amount")]
    if not weight:
        return query(
            """
            SELECT label, COUNT(*), COUNT(*), MIN(amount), MAX(amount), COUNT(*), 1, 1, 1, COUNT(*), 0
            FROM :rows AS t GROUP BY label LIMIT :limit
            """,
            rows=source.select(columns),
            limit=limit,
        )
    return query(
        """
        SELECT label, COUNT(*), COUNT(CASE WHEN w > 0 THEN 1 END),
               MIN(CASE WHEN w > 0 THEN amount END), MAX(CASE WHEN w > 0 THEN amount END),
               COUNT(w), MIN(w), MIN(CASE WHEN w > 0 THEN w END), MAX(w),
               SUM(CASE WHEN w BETWEEN 0 AND :most THEN CAST(CEIL(w) AS DOUBLE) END),
               COUNT(CASE WHEN w <> FLOOR(w) THEN 1 END)
        FROM :rows AS t GROUP BY label LIMIT :limit
        """,
        rows=source.select([*columns, named(weight, "w")]),
        most=MAX_SUMMED_WEIGHT,
        limit=limit,
    )


def labels(source: Source, label: Expr, limit: int) -> exp.Query:
    return query(
        "SELECT label FROM :rows AS t GROUP BY label LIMIT :limit",
        rows=source.select([named(label, "label")]),
        limit=limit,
    )


def ranges(source: Source, values: Sequence[Expr]) -> exp.Query:
    """One row: how many of each value are known, the least and the greatest."""
    shapes = ("COUNT(:x)", "MIN(:x)", "MAX(:x)")
    # With a sum among them, DuckDB reads the rows rather than a file's statistics, which mistake NaN.
    scan = sql("SUM(CASE WHEN :x IS NULL THEN 1 END)", x=values[0])
    return source.select([*(sql(shape, x=value) for value in values for shape in shapes), scan])


def levels(source: Source, features: Mapping[int, Feature], limit: int) -> exp.Query:
    """The levels of some features of one type, with their rows, and codes that count from 1 in order."""
    return union_all(
        query(
            """
            SELECT :index AS feature, level, n, ROW_NUMBER() OVER (ORDER BY level) AS code
            FROM (SELECT level, COUNT(*) AS n FROM :rows AS t
                  WHERE level IS NOT NULL GROUP BY level LIMIT :limit) AS found
            """,
            index=index,
            rows=source.select([named(source.value(feature), "level")]),
            limit=limit,
        )
        for index, feature in features.items()
    )


def level_counts(stored: Relation) -> exp.Query:
    return query("SELECT feature, COUNT(*), SUM(n) FROM :stored AS l GROUP BY feature", stored=stored)


def level_values(stored: Relation, features: Sequence[int]) -> exp.Query:
    return query(
        "SELECT feature, level FROM :stored AS l WHERE feature IN (:features) ORDER BY feature, code",
        stored=stored,
        features=[integer(index) for index in features],
    )
