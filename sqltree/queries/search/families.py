"""The left side of every two-way split that a node could make, one family at a time. All read `sums`."""

from sqlglot import exp

from sqltree.queries.prepare.source import Relation
from sqltree.queries.search import criteria
from sqltree.queries.search.plan import MAX_EXHAUSTIVE_LEVELS, Family, Search, among
from sqltree.queries.search.running import BY_BIN, BY_SHARE, BY_VARIANT_AND_SHARE, over, running_sums
from sqltree.sql.build import Expr, all_of, column, integer, named, query, sql, union_all


def known_sums(search: Search, *, categorical: bool) -> exp.Query:
    """The sums of one kind of feature, less those of its missing values."""
    mine, others = list(search.level_counts), list(search.ordered)
    if not categorical:
        mine, others = others, mine
    known = all_of([sql("bin IS NOT NULL"), *([among(mine)] if others else [])])
    return query("SELECT * FROM sums WHERE :known", known=known)


def thresholds(search: Search) -> exp.Query:
    bins = known_sums(search, categorical=False)
    return query(
        "SELECT :labels, :measures FROM :running AS t",
        labels=_labels(Family.THRESHOLD, column("bin"), high=column("next_bin")),
        measures=search.measures.columns(),
        running=running_sums(search, bins, BY_BIN, [over("LEAD(bin)", BY_BIN, "next_bin")]),
    )


def ranked(search: Search) -> exp.Query:
    """Each level's `place` in each order of its feature's levels, and the running sums up to it.

    An order is by the mean or by a class's share; or else by code, for trying all subsets.
    """
    shares = [sql(":part / w", part=side.part) for side in criteria.sides(search.measures, "")]
    levels = known_sums(search, categorical=True)
    if search.measures.classes <= 2:  # here one order holds the best of all subsets
        shared = query("SELECT *, :share AS share FROM :levels AS l", share=shares[0], levels=levels)
        return query(
            "SELECT *, :family AS family, 0 AS variant FROM :running AS t",
            family=int(Family.PREFIX),
            running=running_sums(search, shared, BY_SHARE, [over("ROW_NUMBER()", BY_SHARE, "place")]),
        )

    def order(family: Family, variant: int, share: Expr, condition: str) -> exp.Query:
        return query(
            """
            SELECT l.*, kinds, :family AS family, :variant AS variant, :share AS share
            FROM :levels AS l JOIN scopes AS s ON l.slot = s.slot AND l.feature = s.feature WHERE :condition
            """,
            family=int(family),
            variant=variant,
            share=share,
            levels=levels,
            condition=sql(condition, most=MAX_EXHAUSTIVE_LEVELS),
        )

    classes = search.heavy_classes if max(search.level_counts.values()) > MAX_EXHAUSTIVE_LEVELS else ()
    orders = [order(Family.SUBSET, 0, integer(0), "kinds <= :most")]
    orders += [order(Family.PREFIX, k, shares[k], "kinds > :most") for k in classes]
    place = over("ROW_NUMBER()", BY_VARIANT_AND_SHARE, "place")
    kept = [*map(column, ("kinds", "family", "variant")), *search.measures.each(":x", "own_")]
    return running_sums(search, union_all(orders), BY_VARIANT_AND_SHARE, [place, *kept])


def prefixes(search: Search) -> exp.Query:
    return query(
        "SELECT :labels, :measures FROM ranked WHERE family = :family",
        labels=_labels(Family.PREFIX, column("place"), column("variant")),
        measures=search.measures.columns(),
        family=int(Family.PREFIX),
    )


def subsets(search: Search, members: Relation) -> exp.Query:
    return query(
        """
        SELECT :labels, :sums FROM ranked AS r JOIN :members AS u ON r.kinds = u.levels AND r.place = u.place
        WHERE family = :family GROUP BY slot, feature, u.position
        """,
        labels=_labels(Family.SUBSET, column("position", "u")),
        sums=[named(sql("SUM(:x)", x=column(f"own_{name}")), name) for name in search.measures.names],
        members=members,
        family=int(Family.SUBSET),
    )


def single_levels(search: Search) -> exp.Query:
    return query(
        "SELECT :labels, :measures FROM :levels AS l",
        labels=_labels(Family.ONE_LEVEL, column("bin")),
        measures=search.measures.columns(),
        levels=known_sums(search, categorical=True),
    )


def all_levels(search: Search) -> exp.Query:
    return query(
        "SELECT :labels, :known FROM scopes WHERE known_w > 0 AND :categorical",
        labels=_labels(Family.KNOWN, integer(0)),
        known=[named(column(f"known_{name}"), name) for name in search.measures.names],
        categorical=among(list(search.level_counts)),
    )


def _labels(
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
