"""Running sums along each feature of each slot. Their sort is most of what choosing a split costs."""

from collections.abc import Sequence
from itertools import pairwise

from sqlglot import exp

from sqltree.queries.prepare.source import Relation
from sqltree.queries.search.plan import DOUBLE_BITS, Search
from sqltree.sql.build import Expr, column, named, query, sql, total

# The columns to sort by. Slot and feature share the key `scope`, since a short key sorts more quickly.
BY_BIN = "PARTITION BY scope ORDER BY bin"
BY_SHARE = "PARTITION BY scope ORDER BY share, bin"
BY_VARIANT_AND_SHARE = "PARTITION BY scope, variant ORDER BY share, bin"


def over(function: str, order: str, name: str) -> Expr:
    """A further column for `running_sums`. In the same order, it needs no sort of its own."""
    return named(sql(f"{function} OVER ({order})"), name)


def running_sums(search: Search, rows: Relation, order: str, others: Sequence[Expr]) -> exp.Query:
    """For each row of sums: its slot, feature and bin, each measure's total so far, and the `others`."""
    packed, unpacked = _sharing_words(search, f"SUM(:x) OVER ({order} ROWS UNBOUNDED PRECEDING)")
    return query(
        """
        SELECT scope >> :bits AS slot, scope & :mask AS feature, bin, :unpacked, :names
        FROM (SELECT scope, bin, :packed, :others
              FROM (SELECT *, CAST(slot AS INT) * :step + CAST(feature AS INT) AS scope FROM :rows AS r) AS s
        ) AS running
        """,
        bits=search.feature_bits,
        step=1 << search.feature_bits,
        mask=(1 << search.feature_bits) - 1,
        unpacked=unpacked,
        names=[column(other.alias_or_name) for other in others],
        packed=packed,
        others=others,
        rows=rows,
    )


def _sharing_words(search: Search, window: str) -> tuple[list[Expr], list[Expr]]:
    """The windows, and the measures out of them. Counts share one, as the digits of a double."""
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
    return packed, unpacked
