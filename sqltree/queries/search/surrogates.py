"""For each split, the tests on other features that best imitate it.

They read sums in which a row's class is its branch: c0 and c1, or c2 where the split has no answer.
"""

from collections.abc import Mapping
from typing import NamedTuple

from sqlglot import exp

from sqltree.queries.prepare.source import Relation
from sqltree.queries.prepare.staging import Layout
from sqltree.queries.search.plan import Search, among
from sqltree.queries.search.sums import Measures
from sqltree.sql.build import column, integer, query, sql, union_all, with_steps

MAX_SURROGATES = 5

BY_BRANCH = Measures(classes=3)


class Surrogate(NamedTuple):
    """A row of `best_surrogates`. A test on levels has a row for each, with its weight in either branch."""

    slot: int
    feature: int
    low: float
    high: float
    reverse: int
    level: float | None
    first: float | None
    second: float | None


def by_branch(routed: Relation, layout: Layout) -> exp.Query:
    """Rows that were routed to 4 * slot + branch, back in their slot and with the branch as their class."""
    return query(
        "SELECT slot >> 2 AS slot, slot & 3 AS y, :amounts, :features FROM :routed AS r",
        amounts=[column(name) for name in layout.amounts],
        features=layout.features,
        routed=routed,
    )


def best_surrogates(search: Search, sums: exp.Query, primaries: Relation, two_rows: float) -> exp.Query:
    """Best first. `primaries` gives each `slot` and the feature that it `splits_on`."""
    tests = []
    if search.ordered:
        tests.append(query("SELECT * FROM :cuts AS c", cuts=_cuts(search.ordered, two_rows)))
    if search.level_counts:
        tests.append(_groupings(search.level_counts, two_rows))
    useful = query(
        """
        SELECT t.*, ROW_NUMBER() OVER (PARTITION BY t.slot ORDER BY agree DESC, t.feature) AS standing
        FROM :tests AS t
        JOIN :primaries AS p ON t.slot = p.slot
        JOIN sides AS s ON t.slot = s.slot AND t.feature = s.feature
        WHERE t.feature <> splits_on AND agree > all0 AND agree > all1
        """,
        tests=union_all(tests),
        primaries=primaries,
    )
    result = query(
        """
        SELECT u.slot, u.feature, low, high, reversed, bin, c0, c1
        FROM useful AS u
        LEFT JOIN (SELECT * FROM sums WHERE bin IS NOT NULL AND c0 + c1 > 0 AND :categorical) AS l
          ON u.slot = l.slot AND u.feature = l.feature
        WHERE standing <= :most ORDER BY u.slot, standing, bin
        """,
        categorical=among(list(search.level_counts)) if search.level_counts else sql("1 = 0"),
        most=integer(MAX_SURROGATES),
    )
    sides = query(
        """
        SELECT slot, feature, SUM(c0) AS all0, SUM(c1) AS all1,
               SUM(CASE WHEN bin IS NOT NULL THEN c0 END) AS known0,
               SUM(CASE WHEN bin IS NOT NULL THEN c1 END) AS known1
        FROM sums GROUP BY slot, feature
        """
    )
    return with_steps(result, sums=sums, sides=sides, useful=useful, materialized=["sums", "sides"])


def _cuts(features: tuple[int, ...], two_rows: float) -> exp.Query:
    """Each feature's first best cut, in either direction, with two rows on each side."""
    return query(
        """
        WITH running AS (
            SELECT slot, feature, bin AS low,
                   LEAD(bin) OVER (PARTITION BY slot, feature ORDER BY bin) AS high,
                   SUM(c0) OVER (PARTITION BY slot, feature ORDER BY bin ROWS UNBOUNDED PRECEDING) AS left0,
                   SUM(c1) OVER (PARTITION BY slot, feature ORDER BY bin ROWS UNBOUNDED PRECEDING) AS left1
            FROM sums WHERE bin IS NOT NULL AND :ordered),
        both_ways AS (
            SELECT r.*, left0 + known1 - left1 AS straight, left1 + known0 - left0 AS crossed
            FROM running AS r JOIN sides AS s ON r.slot = s.slot AND r.feature = s.feature
            WHERE left0 + left1 >= :two_rows AND known0 + known1 - left0 - left1 >= :two_rows),
        better_way AS (
            SELECT *, CASE WHEN crossed > straight THEN crossed ELSE straight END AS agree FROM both_ways),
        ordered_cuts AS (
            SELECT *, ROW_NUMBER() OVER (PARTITION BY slot, feature ORDER BY agree DESC, low) AS standing
            FROM better_way)
        SELECT slot, feature, low, high, CASE WHEN crossed > straight THEN 1 ELSE 0 END AS reversed, agree
        FROM ordered_cuts WHERE standing = 1
        """,
        ordered=among(features),
        two_rows=two_rows,
    )


def _groupings(level_counts: Mapping[int, int], two_rows: float) -> exp.Query:
    """Each level follows its own majority. As in rpart, two rows must agree and two must disagree."""
    return query(
        """
        SELECT slot, feature, 0 AS low, 0 AS high, 0 AS reversed, agree FROM (
            SELECT slot, feature, SUM(CASE WHEN c0 > c1 THEN c0 ELSE c1 END) AS agree, SUM(c0 + c1) AS known
            FROM sums WHERE bin IS NOT NULL AND :categorical GROUP BY slot, feature
        ) AS majorities WHERE agree >= :two_rows AND known - agree >= :two_rows
        """,
        categorical=among(list(level_counts)),
        two_rows=two_rows,
    )
