"""The best split of each node, chosen in the engine."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from sqlglot import exp

from sqltree.queries.search import criteria
from sqltree.queries.search.candidates import candidate_steps
from sqltree.queries.search.plan import C45_MARGIN, Family, Search, among
from sqltree.sql.build import Expr, all_of, column, query, sql, table, union_all, with_steps

# Gains within this share of the best are equal to it.
TIE_TOLERANCE = 1e-9

# C4.5 admits a test whose gain falls this far short of the average.
AVERAGE_MARGIN = 1e-3


class Choice(NamedTuple):
    """A row of `best_splits`. A choice among ranked levels has a row for each `level` and its `place`."""

    slot: int
    feature: int
    family: int
    position: float
    high: float | None
    missing_left: int
    left_weight: float
    right_weight: float
    known_weight: float
    node_weight: float
    lean: int
    level: float | None
    place: int | None
    left_outcomes: Sequence[float]  # from all further columns, which a search has if it `gives_totals`

    @classmethod
    def of(cls, row: Sequence[Any]) -> "Choice":
        fixed = len(cls._fields) - 1
        return cls._make([*row[:fixed], row[fixed:]])


def best_splits(search: Search) -> exp.Query:
    """It reads `sums`; and if the search discounts features, `chances`, which has a `chance` a `slot`."""
    steps = candidate_steps(search)
    choose = _by_gain_ratio if search.algorithm.by_gain_ratio else _by_gain
    steps |= choose(search, "two_way" in steps, "multiway" in steps)
    result = query(
        """
        SELECT w.slot, w.feature, w.family, position, high, missing_left, left_w, right_w, known_w, node_w,
               lean, :levels, :outcomes FROM winners AS w
        """,
        levels=[column("bin"), column("place")] if search.ranks_levels else [exp.Null(), exp.Null()],
        outcomes=search.left_outcomes,
    )
    if search.ranks_levels:
        same = "w.slot = r.slot AND w.feature = r.feature AND w.family = r.family AND w.variant = r.variant"
        result.append("joins", exp.Join(this=exp.table_("ranked", alias="r"), side="LEFT", on=sql(same)))
    return with_search_steps(result, steps)


def with_search_steps(result: exp.Query, steps: dict[str, exp.Query]) -> exp.Query:
    """Steps that are read twice are computed once."""
    return with_steps(result, materialized=["sums", "scopes", "ranked", "two_way", "tests"], **steps)


def _multiway_tests() -> exp.Query:
    return query(
        """
        SELECT slot, feature, :family AS family, 0 AS variant, 0 AS position, 0 AS high, 0 AS missing_left,
               0 AS left_w, 0 AS right_w, known_w, node_w, 0 AS lean, gain, split_info
        FROM multiway WHERE branches >= 2
        """,
        family=int(Family.EACH_LEVEL),
    )


def first_of_best(tests: str, group: Sequence[str], score: str, close_enough: Expr) -> exp.Query:
    """In each group of a step's rows, the earliest whose score is close enough to `best`."""
    return query(
        """
        SELECT * FROM (
            SELECT t.*, rivals, ROW_NUMBER() OVER (
                PARTITION BY :own ORDER BY t.feature, family, variant, position, missing_left) AS standing
            FROM :tests AS t
            JOIN (SELECT :own, MAX(:score) AS best, COUNT(*) AS rivals FROM :tests AS t GROUP BY :own) AS b
              ON :same
            WHERE :close_enough
        ) AS near_best WHERE standing = 1
        """,
        tests=table(tests),
        own=[column(name, "t") for name in group],
        same=all_of(sql(":a = :b", a=column(name, "t"), b=column(name, "b")) for name in group),
        score=column(score),
        close_enough=close_enough,
    )


def rounding_noise(search: Search) -> Expr:
    """A gain that the rounding of doubles alone could make."""
    each = 1e-14 if search.measures.classes else 1e-20 * search.measures.magnifier**2
    return sql("node_w * :each", each=each)


def ties_with_best(search: Search) -> Expr:
    return sql("gain >= best * :share - :noise", share=1 - TIE_TOLERANCE, noise=rounding_noise(search))


def _by_gain(search: Search, two_way: bool, multiway: bool) -> dict[str, exp.Query]:
    algorithm, wanted = search.algorithm, ties_with_best(search)
    if algorithm.follows_rpart:
        wanted = sql(":near AND best > 100 * :noise", near=wanted, noise=rounding_noise(search))
    elif algorithm.min_gain:
        wanted = sql(":near AND best >= node_w * :least", near=wanted, least=algorithm.min_gain)
    winners = first_of_best("two_way" if two_way else "tests", ["slot"], "gain", wanted)
    return {"tests": _multiway_tests(), "winners": winners} if multiway else {"winners": winners}


def threshold_tests(search: Search, *, penalized: bool) -> exp.Query:
    """Each feature's best threshold. C4.5 takes from its gain the bits that it costs to name the cut."""
    near = sql("gain >= best - node_w * :margin", margin=C45_MARGIN) if penalized else ties_with_best(search)
    parts = [column("left_w"), column("right_w"), sql("node_w - known_w")]
    return query(
        """
        SELECT slot, feature, family, variant, position, high, missing_left, left_w, right_w, known_w, node_w,
               lean, gain - LN(rivals) / LN(2) * :cost AS gain, :split_info AS split_info
        FROM :best AS cuts
        """,
        cost=search.unit * penalized,
        split_info=criteria.entropy(parts, column("node_w")),
        best=first_of_best("two_way", ["slot", "feature"], "gain", near),
    )


def _by_gain_ratio(search: Search, two_way: bool, multiway: bool) -> dict[str, exp.Query]:
    """The best gain ratio, among the features whose gain is at least the average."""
    tests = [_multiway_tests()] if multiway else []
    if two_way:
        best = threshold_tests(search, penalized=True)
        tests.append(
            query("SELECT * FROM :best AS b WHERE gain > node_w * :margin", best=best, margin=C45_MARGIN)
        )
    counts = sql("NOT :many", many=among(search.many_valued)) if search.many_valued else sql("1 = 1")
    return {
        "tests": union_all(tests),
        "admitted": query(
            """
            SELECT t.*, CASE WHEN split_info > :tiny THEN gain / node_w / split_info ELSE 0 END AS ratio
            FROM tests AS t
            JOIN (SELECT slot, AVG(gain) AS average FROM tests WHERE :counts GROUP BY slot) AS a
              ON t.slot = a.slot
            WHERE gain >= average - node_w * :margin
            """,
            tiny=C45_MARGIN,
            counts=counts,
            margin=AVERAGE_MARGIN,
        ),
        "winners": first_of_best(
            "admitted",
            ["slot"],
            "ratio",
            sql("ratio >= best - :margin AND best > :margin", margin=C45_MARGIN),
        ),
    }
