"""Exact search at little more than the cost of bins: open only the bins that could hold the best cut.

Each term of a criterion is convex in the sums of the left side. A cut inside a bin moves some of the bin's
rows to the left, so its term is at most the greatest of four: with none of the bin, with all of it, with
its rows of that class alone, and with its other rows alone.
"""

from collections.abc import Sequence

from sqlglot import exp

from sqltree.dialects import Dialect
from sqltree.queries.prepare.source import Relation
from sqltree.queries.prepare.staging import Layout
from sqltree.queries.search import criteria, sums
from sqltree.queries.search.candidates import allowed, parted, scopes
from sqltree.queries.search.choice import rounding_noise
from sqltree.queries.search.criteria import Side
from sqltree.queries.search.plan import Search, among
from sqltree.queries.search.running import BY_BIN, running_sums
from sqltree.sql.build import column, named, query, sql, total, union_all, with_steps

# Bins are opened with this much to spare, so that every cut that ties with the best is found.
_SPARE = 1e-6


def members(rows: Relation, layout: Layout, features: Sequence[int]) -> exp.Query:
    """One key out of each bin, to stand for the bin while it is closed."""
    return union_all(
        query(
            "SELECT :index AS feature, :bin AS bin, MIN(:key) AS member FROM :rows AS r GROUP BY :bin",
            index=index,
            bin=layout.bins[index].value(),
            key=layout.keys[index].value(),
            rows=rows,
        )
        for index in features
    )


def promising_bins(search: Search, dialect: Dialect, features: Sequence[int]) -> exp.Query:
    """The bins that could hold a cut as good as the best between bins.

    It reads `sums`; and `nodes`, which has each `slot` with its `lowest` and `highest` outcome.
    """
    measures = search.measures
    bins = query("SELECT * FROM sums WHERE bin IS NOT NULL AND :refined", refined=among(features))
    term = criteria.TERMS[search.algorithm.criterion]
    bounds = []
    for left, right, own in zip(
        *(criteria.sides(measures, p) for p in ("left_", "right_", "own_")), strict=True
    ):
        corners = [
            sql("COALESCE(:term, 0)", term=term(_plus(left, moved, "-"), _plus(right, moved, "+")))
            for moved in _extremes(own, is_class=bool(measures.classes))
        ]
        bounds.append(exp.Anonymous(this=dialect.greatest, expressions=corners))
    bounded = query(
        """
        SELECT p.slot, feature, bin, node_w, :bound AS bound, CASE WHEN :allowed THEN :gain ELSE 0 END AS gain
        FROM :parted AS p JOIN nodes AS n ON p.slot = n.slot
        """,
        bound=total(bounds),
        allowed=allowed(search),
        gain=criteria.gain(search.algorithm.criterion, measures),
        parted=parted(search, running_sums(search, bins, BY_BIN, measures.each(":x", "own_"))),
    )
    result = query(
        """
        SELECT DISTINCT b.slot, feature, bin FROM bounded AS b
        JOIN (SELECT slot, MAX(gain) AS best FROM bounded GROUP BY slot) AS m ON b.slot = m.slot
        WHERE bound >= best * :share - :noise
        """,
        share=1 - _SPARE,
        noise=rounding_noise(search),
    )
    return with_steps(result, scopes=scopes(measures), bounded=bounded, materialized=["bounded"])


def promising_features(promising: Relation) -> exp.Query:
    return query("SELECT DISTINCT feature FROM :promising AS p ORDER BY feature", promising=promising)


def _extremes(own: Side, *, is_class: bool) -> list[Side]:
    """What of a bin can stay on the right. A target is taken as a mix of the node's lowest and highest."""
    zero = sql("0")
    if is_class:
        high = Side(own.part, own.part)
    else:
        weight = sql("(:s - :w * lowest) / (highest - lowest)", s=own.part, w=own.weight)
        high = Side(weight, sql(":weight * highest", weight=weight))
    return [Side(zero, zero), own, high, _plus(own, high, "-")]


def _plus(side: Side, other: Side, sign: str) -> Side:
    template = {"+": ":a + :b", "-": ":a - :b"}[sign]
    return Side(*(sql(template, a=a, b=b) for a, b in zip(side, other, strict=True)))


def refined(
    search: Search,
    layout: Layout,
    features: Sequence[int],
    *,
    rows: Relation,
    slots: sums.Slots | None,
    coarse: Relation,
    promising: Relation,
    members: Relation,
) -> exp.Query:
    """Sums with a row for each key of a promising bin, and one for each other bin. `features` have such bins.

    Where a binned feature has none, it is left out for that slot.
    """
    measures = search.measures

    def opened(index: int) -> exp.Query:
        key, bin_ = layout.keys[index], named(layout.bins[index].stored(), "coarse")
        inside = query(
            """
            SELECT r.* FROM :summands AS r
            JOIN (SELECT slot, bin FROM :promising AS p WHERE feature = :index) AS p
              ON r.slot = p.slot AND r.coarse = p.bin
            """,
            summands=sums.summands(rows, layout, measures, slots, [key.stored(), bin_, column("slot", "r")]),
            promising=promising,
            index=index,
        )
        return sums.grouped(inside, layout, measures, index, key)

    closed = query(
        """
        SELECT c.slot, c.feature, COALESCE(member, c.bin) AS bin, :measures FROM :coarse AS c
        LEFT JOIN :members AS m ON c.feature = m.feature AND c.bin = m.bin
        LEFT JOIN :promising AS p ON c.slot = p.slot AND c.feature = p.feature AND c.bin = p.bin
        LEFT JOIN (SELECT DISTINCT slot, feature FROM :promising AS p) AS f
          ON c.slot = f.slot AND c.feature = f.feature
        WHERE p.slot IS NULL AND (f.slot IS NOT NULL OR c.feature NOT IN (SELECT feature FROM :members AS m))
        """,
        measures=measures.columns(),
        coarse=coarse,
        members=members,
        promising=promising,
    )
    keys = [sums.by_slot(union_all(map(opened, features)), measures)] if features else []
    return sums.added_up(union_all([*keys, closed]), measures)
