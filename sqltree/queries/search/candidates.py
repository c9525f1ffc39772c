"""Every split that a level's nodes could make, with its gain. All read the step or table `sums`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from itertools import pairwise

from sqlglot import exp

from sqltree.algorithms import Algorithm
from sqltree.queries.build import Expr, all_of, case, column, integer, named, query, sql, total, union_all
from sqltree.queries.prepare.source import Relation
from sqltree.queries.search import criteria
from sqltree.queries.search.sums import Measures

# With three classes or more, all subsets are tried up to this many levels in a node. Past it, the levels
# are put in the order of each heavy class's share, and every cut of each order is tried.
MAX_EXHAUSTIVE_LEVELS = 12

# C4.5 counts numbers this close as equal.
C45_MARGIN = 1e-6

DOUBLE_BITS = 53


class Family(IntEnum):
    """The kinds of candidate, in the order that settles a tie. Each reads `position` in its own way."""

    THRESHOLD = 0  # the bins up to it, against the rest
    PREFIX = 1  # so many levels, in the order numbered `variant`
    SUBSET = 2  # the subset of that number
    ONE_LEVEL = 3  # that level against the rest
    KNOWN = 4  # all levels against the missing value
    EACH_LEVEL = 5


@dataclass(frozen=True)
class Search:
    """What stays the same from level to level. Sizes and weights are in the units of the sums."""

    algorithm: Algorithm
    measures: Measures
    ordered: tuple[int, ...]
    level_counts: Mapping[int, int]  # of the categorical features
    has_gaps: bool
    unit: float = 1.0
    min_leaf: float = 0.0  # in rows, for measure n; else in weight
    heavy_classes: tuple[int, ...] = ()
    subsets: Relation | None = None  # gives `levels`, `position`, and each `place` on its left side
    min_spacings: Mapping[int, float] = field(default_factory=dict)
    many_valued: tuple[int, ...] = ()  # features that do not count towards the average gain
    discounted: tuple[int, ...] = ()  # features that lose, for each level, the `chance` of the step `chances`
    count_bits: int = DOUBLE_BITS  # fewer where every sum is a whole number from 0 that needs no more
    gives_totals: bool = False  # a choice comes with the weight of each class on its left side

    @property
    def left_outcomes(self) -> list[Expr]:
        return [column(f"left_{name}") for name in self.measures.outcomes if self.gives_totals]

    @property
    def learns_missing(self) -> bool:
        return self.has_gaps and self.algorithm.missing == "learn"

    @property
    def ranks_levels(self) -> bool:
        return bool(self.level_counts) and self.algorithm.categorical_split == "subset"


def gray_subset(position: int, levels: int) -> list[int]:
    """The places, from 1, in a subset. Each differs from the one before by a level, and never the last."""
    return [place + 1 for place in range(levels) if (position ^ position >> 1) >> place & 1]


def candidate_steps(search: Search) -> dict[str, exp.Query]:
    """Steps that end in `two_way`, or in `multiway`, or in both."""
    steps = {"scopes": scopes(search.measures)}
    lefts = [thresholds(search)] if search.ordered else []
    if search.ranks_levels:
        steps["ranked"] = _ranked(search)
        lefts += [_prefixes(search)] + ([_subsets(search, search.subsets)] if search.subsets else [])
    elif search.level_counts and search.algorithm.categorical_split == "one_vs_rest":
        lefts.append(single_levels(search))
    elif search.level_counts:
        steps["multiway"] = _multiway(search)
    # The last prefix of an order is the same candidate.
    if (
        search.level_counts
        and search.learns_missing
        and not (search.ranks_levels and search.measures.classes <= 2)
    ):
        lefts.append(_all_levels(search))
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


def among(features: Sequence[int]) -> Expr:
    return sql("feature IN (:features)", features=[integer(index) for index in features])


def _known(search: Search, *, categorical: bool) -> Expr:
    mine, others = list(search.level_counts), list(search.ordered)
    if not categorical:
        mine, others = others, mine
    return all_of([sql("bin IS NOT NULL"), *([among(mine)] if others else [])])


def _lefts(
    family: Family, position: Expr, variant: Expr | None = None, high: Expr | None = None
) -> list[Expr]:
    """The columns that every family gives, before the sums of its left side."""
    return [
        column("slot"),
        column("feature"),
        named(integer(int(family)), "family"),
        named(variant or integer(0), "variant"),
        named(sql("CAST(:position AS DOUBLE)", position=position), "position"),
        named(sql("CAST(:high AS DOUBLE)", high=high or exp.Null()), "high"),
    ]


def thresholds(search: Search) -> exp.Query:
    next_bin = sql("LEAD(bin) OVER (PARTITION BY slot, feature ORDER BY bin)")
    return _running(
        search,
        _lefts(Family.THRESHOLD, column("bin"), high=next_bin),
        "SUM(:x) OVER (PARTITION BY slot, feature ORDER BY bin ROWS UNBOUNDED PRECEDING)",
        query("SELECT * FROM sums WHERE :known", known=_known(search, categorical=False)),
    )


def _running(search: Search, labels: list[Expr], window: str, rows: exp.Query) -> exp.Query:
    """Each measure's running sum. A window is costly, so counts share one as the digits of a double."""
    names, base = search.measures.names, 2.0**search.count_bits
    digits = DOUBLE_BITS // search.count_bits
    packed, unpacked = [], list[Expr]()
    for start in range(0, len(names), digits):
        sharing, word = names[start : start + digits], f"run{start}"
        terms = [sql(":x * :place", x=column(name), place=base**i) for i, name in enumerate(sharing)]
        packed.append(named(sql(window, x=total([column(sharing[0]), *terms[1:]])), word))
        tops = [
            column(word),
            *(sql("FLOOR(:x / :place)", x=column(word), place=base**i) for i in range(1, len(sharing))),
        ]
        lower = [
            sql(":top - :higher * :base", top=top, higher=higher, base=base) for top, higher in pairwise(tops)
        ]
        unpacked += map(named, [*lower, tops[-1]], sharing)
    return query(
        "SELECT :names, :unpacked FROM (SELECT :labels, :packed FROM :rows AS r) AS running",
        names=[column(label.alias_or_name) for label in labels],
        unpacked=unpacked,
        labels=labels,
        packed=packed,
        rows=rows,
    )


def _ranked(search: Search) -> exp.Query:
    """Each level's `place`: by its mean or a class's share, or else by its code, for trying all subsets."""
    shares = [sql(":part / w", part=side.part) for side in criteria.sides(search.measures, "")]
    known = _known(search, categorical=True)
    levels = query("SELECT * FROM sums WHERE :known", known=known)

    def order(family: Family, variant: int, by: Expr, condition: str) -> exp.Query:
        return query(
            """
            SELECT l.*, :family AS family, :variant AS variant,
                   ROW_NUMBER() OVER (PARTITION BY slot, feature ORDER BY :by, bin) AS place
            FROM :levels AS l WHERE :condition
            """,
            family=int(family),
            variant=variant,
            by=by,
            levels=levels,
            condition=sql(condition, most=MAX_EXHAUSTIVE_LEVELS),
        )

    if search.measures.classes <= 2:  # here one order holds the best of all subsets
        return order(Family.PREFIX, 0, shares[0], "1 = 1")
    levels = query(
        "SELECT *, COUNT(*) OVER (PARTITION BY slot, feature) AS levels FROM sums WHERE :known", known=known
    )
    classes = search.heavy_classes if max(search.level_counts.values()) > MAX_EXHAUSTIVE_LEVELS else ()
    by_class = [order(Family.PREFIX, k, shares[k], "levels > :most") for k in classes]
    return union_all([order(Family.SUBSET, 0, column("bin"), "levels <= :most"), *by_class])


def _prefixes(search: Search) -> exp.Query:
    return _running(
        search,
        _lefts(Family.PREFIX, column("place"), column("variant")),
        "SUM(:x) OVER (PARTITION BY slot, feature, variant ORDER BY place ROWS UNBOUNDED PRECEDING)",
        query("SELECT * FROM ranked WHERE family = :family", family=int(Family.PREFIX)),
    )


def _subsets(search: Search, subsets: Relation) -> exp.Query:
    return query(
        """
        SELECT :labels, :sums FROM ranked AS r JOIN :subsets AS u ON r.levels = u.levels AND r.place = u.place
        WHERE family = :family GROUP BY slot, feature, u.position
        """,
        labels=_lefts(Family.SUBSET, column("position", "u")),
        sums=search.measures.each("SUM(:x)"),
        subsets=subsets,
        family=int(Family.SUBSET),
    )


def single_levels(search: Search) -> exp.Query:
    return query(
        "SELECT :labels, :measures FROM sums WHERE :known",
        labels=_lefts(Family.ONE_LEVEL, column("bin")),
        measures=search.measures.columns(),
        known=_known(search, categorical=True),
    )


def _all_levels(search: Search) -> exp.Query:
    return query(
        "SELECT :labels, :known FROM scopes WHERE known_w > 0 AND :categorical",
        labels=_lefts(Family.KNOWN, integer(0)),
        known=[named(column(f"known_{name}"), name) for name in search.measures.names],
        categorical=among(list(search.level_counts)),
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
        allowed=all_of(_conditions(search)),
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


def _conditions(search: Search) -> list[Expr]:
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
    return conditions


def _multiway(search: Search) -> exp.Query:
    """A branch for each level. `split_info` counts the missing rows as one more branch."""
    pairs = zip(criteria.sides(search.measures, ""), criteria.sides(search.measures, "known_"), strict=True)
    return query(
        """
        SELECT l.slot, l.feature, known_w, node_w, SUM(:gain) AS gain, SUM(:branch) + :missing AS split_info,
               COUNT(CASE WHEN w >= :least THEN 1 END) AS branches
        FROM (SELECT * FROM sums WHERE :known) AS l
        JOIN scopes AS s ON l.slot = s.slot AND l.feature = s.feature
        GROUP BY l.slot, l.feature, known_w, node_w
        """,
        gain=total(criteria.surprise(level, whole) for level, whole in pairs),
        branch=criteria.entropy([column("w")], column("node_w")),
        missing=criteria.entropy([sql("node_w - known_w")], column("node_w")),
        least=(search.algorithm.min_cases - C45_MARGIN) * search.unit,
        known=_known(search, categorical=True),
    )
