"""The figures that a textbook works out by hand for each feature of one node."""

from dataclasses import replace
from typing import NamedTuple

from sqlglot import exp

from sqltree.queries.search import criteria
from sqltree.queries.search.candidates import candidate_steps, scored
from sqltree.queries.search.choice import threshold_tests, with_search_steps
from sqltree.queries.search.families import single_levels, thresholds
from sqltree.queries.search.plan import Search
from sqltree.sql.build import column, query, sql, total, union_all


class Ranking(NamedTuple):
    """A row of `feature_scores`. A categorical feature has a row for each level, with that level's Gini."""

    feature: int
    entropy: float
    gain: float
    split_info: float
    gini: float
    position: float | None
    high: float | None


def feature_scores(search: Search, sums: exp.Query) -> exp.Query:
    """`search` must be by entropy, with a branch for each level. Entropy and Gini are of the known rows."""
    steps = {"sums": sums, **candidate_steps(search)}
    by_gini = replace(search, algorithm=replace(search.algorithm, criterion="gini"))
    tests, lefts = [], []
    if search.ordered:
        best = threshold_tests(search, penalized=False)
        tests.append(query("SELECT feature, gain, split_info, position, high FROM :best AS b", best=best))
        lefts.append(thresholds(search))
    if search.level_counts:
        tests.append(query("SELECT feature, gain, split_info, NULL AS position, NULL AS high FROM multiway"))
        lefts.append(single_levels(search))
    parts = [side.part for side in criteria.sides(search.measures, "known_")]
    result = query(
        """
        SELECT s.feature, :entropy, COALESCE(t.gain / s.node_w, 0), COALESCE(split_info, 0),
               1 - :purity - COALESCE(g.gain / s.known_w, 0), g.position, t.high
        FROM scopes AS s
        LEFT JOIN :tests AS t ON s.feature = t.feature
        LEFT JOIN :ginis AS g ON s.feature = g.feature AND (t.position IS NULL OR t.position = g.position)
        WHERE s.known_w > 0 ORDER BY s.feature, g.position
        """,
        entropy=criteria.entropy(parts, column("known_w", "s")),
        purity=total(sql(":c * :c / (s.known_w * s.known_w)", c=part) for part in parts),
        tests=union_all(tests),
        ginis=query("SELECT feature, position, gain FROM :all AS a", all=scored(by_gini, union_all(lefts))),
    )
    return with_search_steps(result, steps)
