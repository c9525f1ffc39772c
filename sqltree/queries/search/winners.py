"""The best split of each node."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from sqlglot import exp

from sqltree.algorithms import C45_MARGIN
from sqltree.objectives.classification import entropy
from sqltree.queries.histograms.histogram import among
from sqltree.queries.search.candidates import candidate_steps, description, left_sums
from sqltree.queries.search.plan import Search
from sqltree.sql.build import Expr, column, columns, duckdb_query, sql, table, union_all, with_steps

# Gains within this share of the best are equal to it.
TIE_TOLERANCE = 1e-9

# C4.5 admits a test whose gain falls this far short of the average.
AVERAGE_MARGIN = 1e-3


class Winner(NamedTuple):
    """A row of `best_splits`."""

    node: int
    feature: int
    kind: int
    position: float
    level: float
    next_position: float | None
    missing_left: int
    left_weight: float
    right_weight: float
    known_weight: float
    node_weight: float
    left_branch: int  # as rpart sees it
    left_sums: Sequence[float]  # those after the weight, if the search gives them
    levels: Sequence[tuple[float, float]] | None  # for a prefix or a subset: each level's share and code


def best_splits(search: Search) -> exp.Query:
    """Choose each node's split. It reads the search's `node_columns` in `nodes`."""
    steps = candidate_steps(search)
    steps |= (_by_gain_ratio if search.by_gain_ratio else _by_gain)(search, steps)
    known = {each.name for each in description(search)} | ({"left_branch"} if search.follows_rpart else set())
    fields = [column(name) if name in known else sql("0") for name in Winner._fields[1:-2]]
    fields.append(exp.Array(expressions=left_sums(search)))
    template = "SELECT node, :fields, NULL FROM winners"
    if search.ranks_levels:
        template = """
            SELECT node, :fields, LIST((share, bin)) FILTER (WHERE bin IS NOT NULL)
            FROM winners LEFT JOIN level_orders USING (node, feature, kind, variant) GROUP BY ALL
        """
    return with_search_steps(duckdb_query(template, fields=fields), steps)


def with_search_steps(result: exp.Query, steps: Mapping[str, exp.Query]) -> exp.Query:
    """Put steps before a query. Those that are read twice are worked out once."""
    twice = ["feature_totals", "level_orders", "class_totals", "two_way_splits", "gain_ratios", "bounds"]
    return with_steps(result, twice, **steps)


def first_of_best(step: str, group: Sequence[str], score: str, close_enough: Expr) -> exp.Query:
    """Pick, in each group of a step's rows, the earliest whose score is close enough to `best`."""
    result = duckdb_query(
        """
        SELECT UNNEST(MIN(scored)), MIN(rivals) AS rivals FROM :step AS scored
        JOIN (SELECT node, :others, MAX(:score) AS best, COUNT(*) AS rivals FROM :step AS scored GROUP BY ALL)
          AS best_scores USING (node)
        WHERE :close_enough GROUP BY node, :others
        """,
        step=table(step),
        others=columns(*group[1:]),
        score=column(score),
        close_enough=close_enough,
    )
    result.args["joins"][0].set("using", [exp.to_identifier(name) for name in group])
    return result


def rounding_noise(search: Search) -> Expr:
    return sql("node_weight * :each", each=search.objective.rounding_noise)


def best_thresholds(search: Search, *, penalized: bool) -> exp.Query:
    """Pick each feature's best threshold. C4.5 takes from its gain the bits that it costs to name the cut."""
    is_near = sql("gain >= best - node_weight * :margin", margin=C45_MARGIN)
    branches = [*columns("left_weight", "right_weight"), sql("node_weight - known_weight")]
    return duckdb_query(
        """
        SELECT node, :described, gain - LOG2(rivals) * :cost AS gain, :split_info AS split_info
        FROM :best AS best_thresholds
        """,
        described=description(search),
        cost=search.objective.fixed_point.unit * penalized,
        split_info=entropy(branches, column("node_weight")),
        best=first_of_best(
            "two_way_splits", ["node", "feature"], "gain", is_near if penalized else _ties(search)
        ),
    )


def _ties(search: Search) -> Expr:
    return sql("gain >= best * :share - :noise", share=1 - TIE_TOLERANCE, noise=rounding_noise(search))


def _by_gain(search: Search, steps: Mapping[str, exp.Query]) -> dict[str, exp.Query]:
    wanted = _ties(search)
    if search.follows_rpart:
        wanted = sql(":ties AND best > 100 * :noise", ties=wanted, noise=rounding_noise(search))
    elif search.min_gain:
        wanted = sql(":ties AND best >= node_weight * :least", ties=wanted, least=search.min_gain)
    return {"winners": first_of_best(list(steps)[-1], ["node"], "gain", wanted)}


def _by_gain_ratio(search: Search, steps: Mapping[str, exp.Query]) -> dict[str, exp.Query]:
    """Pick the best gain ratio, among the features whose gain is at least the average."""
    splits = [duckdb_query("SELECT * FROM multiway_splits")] if "multiway_splits" in steps else []
    if "two_way_splits" in steps:
        useful = "SELECT * FROM :best AS thresholds WHERE gain > node_weight * :margin"
        splits.append(duckdb_query(useful, best=best_thresholds(search, penalized=True), margin=C45_MARGIN))
    is_best = sql("ratio >= best - :margin AND best > :margin", margin=C45_MARGIN)
    return {
        "feature_splits": union_all(splits),
        "gain_ratios": duckdb_query(
            """
            SELECT *, CASE WHEN split_info > :tiny THEN gain / node_weight / split_info ELSE 0 END AS ratio
            FROM feature_splits
            JOIN (SELECT node, AVG(gain) AS average FROM feature_splits WHERE :counts GROUP BY node)
              AS averages USING (node)
            WHERE gain >= average - node_weight * :margin
            """,
            tiny=C45_MARGIN,
            counts=sql("NOT :many", many=among(search.many_valued)) if search.many_valued else exp.true(),
            margin=AVERAGE_MARGIN,
        ),
        "winners": first_of_best("gain_ratios", ["node"], "ratio", is_best),
    }
