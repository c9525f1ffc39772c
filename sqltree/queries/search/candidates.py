"""Every split that a level's nodes could make, with its gain. All read the step or table `sums`."""

from sqlglot import exp

from sqltree.queries.prepare.source import Relation
from sqltree.queries.search import criteria, families
from sqltree.queries.search.plan import C45_MARGIN, Search, among
from sqltree.queries.search.sums import Measures
from sqltree.sql.build import Expr, all_of, case, column, integer, named, query, sql, total, union_all


def candidate_steps(search: Search) -> dict[str, exp.Query]:
    """Steps that end in `two_way`, or in `multiway`, or in both."""
    steps = {"scopes": scopes(search.measures)}
    lefts = [families.thresholds(search)] if search.ordered else []
    if search.ranks_levels:
        steps["ranked"] = families.ranked(search)
        lefts.append(families.prefixes(search))
        if search.subsets:
            lefts.append(families.subsets(search, search.subsets))
    elif search.level_counts and search.algorithm.categorical_split == "one_vs_rest":
        lefts.append(families.single_levels(search))
    elif search.level_counts:
        steps["multiway"] = _multiway(search)
    is_last_prefix = search.ranks_levels and search.measures.classes <= 2
    if search.level_counts and search.learns_missing and not is_last_prefix:
        lefts.append(families.all_levels(search))
    if lefts:
        steps["two_way"] = scored(search, union_all(lefts))
    return steps


def scopes(measures: Measures) -> exp.Query:
    """For each slot and feature, the sums of all the rows, and of those where the feature is known."""
    return query(
        "SELECT slot, feature, COUNT(bin) AS kinds, :node, :known FROM sums GROUP BY slot, feature",
        node=measures.each("SUM(:x)", "node_"),
        known=measures.each("SUM(CASE WHEN bin IS NULL THEN 0 ELSE :x END)", "known_"),
    )


def parted(search: Search, lefts: exp.Query) -> exp.Query:
    """Each candidate with the sums of both sides; twice, where missing rows can take either."""
    left, whole = ":x", "known_"
    scope: Relation = exp.table_("scopes")
    if search.learns_missing:
        left, whole = ":x + missing_left * (:node - :known)", "node_"
        scope = query(
            "SELECT *, 0 AS missing_left FROM scopes UNION ALL SELECT *, 1 FROM scopes WHERE node_w > known_w"
        )
    columns = [] if search.learns_missing else [named(integer(0), "missing_left")]
    for name in search.measures.names:
        value = sql(left, x=column(name), node=column(f"node_{name}"), known=column(f"known_{name}"))
        rest = sql(":whole - :left", whole=column(whole + name), left=value)
        columns += [named(value, f"left_{name}"), named(rest, f"right_{name}")]
    return query(
        """
        SELECT l.*, kinds, node_w, known_w, :side, :columns
        FROM :lefts AS l JOIN :scope AS s ON l.slot = s.slot AND l.feature = s.feature
        """,
        side=[column("missing_left")] if search.learns_missing else [],
        columns=columns,
        lefts=lefts,
        scope=scope,
    )


def scored(search: Search, lefts: exp.Query) -> exp.Query:
    """The two-way candidates that are allowed, each with its gain."""
    names = "feature family variant position high missing_left left_w right_w known_w node_w"
    kept = [column(name) for name in names.split()] + search.left_outcomes
    gains = query(
        "SELECT slot, :kept, kinds, :lean AS lean, :gain AS gain FROM :parted AS p WHERE :allowed",
        kept=kept,
        lean=_lean(search.measures) if search.algorithm.follows_rpart else integer(0),
        gain=criteria.gain(search.algorithm.criterion, search.measures),
        parted=parted(search, lefts),
        allowed=allowed(search),
    )
    if not search.discounted:
        return gains
    # A thousandth is always left: the best subset stays the best, and is taken if nothing else splits.
    return query(
        """
        SELECT g.slot, :kept, lean,
               CASE WHEN NOT :discounted THEN gain
                    WHEN gain - :discount > gain / 1000 THEN gain - :discount ELSE gain / 1000 END AS gain
        FROM :gains AS g JOIN chances AS c ON g.slot = c.slot
        """,
        kept=kept,
        discounted=among(search.discounted),
        discount=sql("(kinds - 1) * chance"),
        gains=gains,
    )


def _lean(measures: Measures) -> Expr:
    """Which side rpart calls left: the one with the lower mean target, or the lower mean class position."""

    def mean(prefix: str) -> Expr:
        parts = [side.part for side in criteria.sides(measures, prefix)]
        weighted = [sql(":k * :part", k=k, part=part) for k, part in enumerate(parts)] if parts[1:] else parts
        return sql(":sum / :weight", sum=total(weighted), weight=column(prefix + "w"))

    return sql("CASE WHEN :left < :right THEN 0 ELSE 1 END", left=mean("left_"), right=mean("right_"))


def allowed(search: Search) -> Expr:
    """The condition that a row of `parted` must meet."""
    conditions = [sql("left_w > 0 AND right_w > 0")]
    if search.min_leaf > 1:
        size = "left_n >= :least AND right_n >= :least" if search.measures.counts_rows else None
        conditions.append(sql(size or "left_w >= :least AND right_w >= :least", least=search.min_leaf))
    if search.algorithm.min_cases:
        least = sql(
            "CASE WHEN :tenth <= :low THEN :low WHEN :tenth > :high THEN :high ELSE :tenth END - :margin",
            tenth=sql("known_w / :divisor", divisor=10.0 * search.measures.classes),
            low=search.algorithm.min_cases * search.unit,
            high=25 * search.unit,
            margin=C45_MARGIN * search.unit,
        )
        conditions.append(sql("left_w >= :least AND right_w >= :least", least=least))
    if search.min_spacings:
        spacings = [(integer(index), sql(":x", x=spacing)) for index, spacing in search.min_spacings.items()]
        conditions.append(
            sql("position + :spacing < high", spacing=case(spacings, integer(0), column("feature")))
        )
    return all_of(conditions)


def _multiway(search: Search) -> exp.Query:
    """A branch for each level. `split_info` counts the missing rows as one more branch."""
    pairs = zip(criteria.sides(search.measures, ""), criteria.sides(search.measures, "known_"), strict=True)
    return query(
        """
        SELECT l.slot, l.feature, known_w, node_w, SUM(:gain) AS gain, SUM(:branch) + :missing AS split_info,
               COUNT(CASE WHEN w >= :least THEN 1 END) AS branches
        FROM :levels AS l
        JOIN scopes AS s ON l.slot = s.slot AND l.feature = s.feature
        GROUP BY l.slot, l.feature, known_w, node_w
        """,
        gain=total(criteria.surprise(level, whole) for level, whole in pairs),
        branch=criteria.entropy([column("w")], column("node_w")),
        missing=criteria.entropy([sql("node_w - known_w")], column("node_w")),
        least=(search.algorithm.min_cases - C45_MARGIN) * search.unit,
        levels=families.known_sums(search, categorical=True),
    )
