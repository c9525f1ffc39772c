"""The rows that training reads: each one's node, target, weight, fold and bins, all as numbers."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from sqlglot import exp

from sqltree.queries.prepare.layout import Layout
from sqltree.sql.build import Expr, Relation, any_of, column, columns, named, query, sql

# The fractional parts of its multiples spread more evenly than those of any other number.
GOLDEN_RATIO = (math.sqrt(5) - 1) / 2


def at_root(keyed: Relation, values: Sequence[Expr], condition: Expr | None = None) -> exp.Query:
    """Start each row that meets a condition at the root, as these columns."""
    rows = query("SELECT 0 AS node, :selected FROM :keyed AS keyed", selected=values, keyed=keyed)
    rows.set("where", exp.Where(this=condition) if condition else None)
    return rows


def merged(rows: Relation, layout: Layout, others: Sequence[Expr]) -> exp.Query:
    """Turn equal rows into one, with their weights added up."""
    return query(
        "SELECT :alike, :amounts FROM :rows AS single_rows GROUP BY :alike",
        alike=[*columns("node", "target"), *others, *layout.features],
        amounts=[named(sql("SUM(:amount)", amount=column(name)), name) for name in layout.amounts],
        rows=rows,
    )


def dealt(order: Sequence[Expr], segment: Expr | None = None) -> Expr:
    """Give each row a number from 0 to 1, spread evenly along this order in its segment, with no period."""
    place = sql("ROW_NUMBER() OVER (ORDER BY :first)", first=order[0])
    place.args["order"].set("expressions", [exp.Ordered(this=key, nulls_first=True) for key in order])
    place.set("partition_by", [segment] if segment else None)
    return sql(":place * :golden - FLOOR(:place * :golden)", place=place, golden=GOLDEN_RATIO)


@dataclass(frozen=True)
class Roots:
    """The trees that a pass starts: for each segment in turn, one for each `hidden` fold, or else one."""

    hidden: Sequence[int] = ()  # the fold that each tree does not see. No row is in fold 0
    held_out: bool = False  # each tree gets that fold's rows, rather than the others'
    needs_feature: bool = False  # a row that lacks every feature is left out
    segment_feature: int | None = None
    segments: int = 1  # a row that lacks its segment is in the last

    @property
    def count(self) -> int:
        return self.segments * (len(self.hidden) or 1)


def at_roots(
    rows: Relation,
    layout: Layout,
    constants: Callable[[Mapping[str, Sequence[int]]], exp.Query],
    roots: Roots,
) -> Relation:
    """Put a copy of each row in the root of each tree that sees it."""
    if roots.needs_feature:
        known = any_of(sql(":key IS NOT NULL", key=field.value()) for field in layout.keys)
        rows = query("SELECT * FROM :rows AS staged WHERE :known", rows=rows, known=known)
    node: Expr = column("root") if roots.hidden else sql("0")
    if roots.segment_feature is not None:
        node = sql(
            "(COALESCE(:code, :last) - 1) * :trees + :node",
            code=layout.keys[roots.segment_feature].value(),
            last=roots.segments,
            trees=roots.count // roots.segments,
            node=node,
        )
    elif not roots.hidden:
        return rows
    if not roots.hidden:
        return query(
            "SELECT :node AS node, :carried FROM :rows AS staged",
            node=node,
            carried=layout.carried,
            rows=rows,
        )
    return query(
        "SELECT :node AS node, :carried FROM :rows AS staged CROSS JOIN :trees AS trees WHERE :is_seen",
        node=node,
        carried=layout.carried,
        rows=rows,
        trees=constants({"root": range(len(roots.hidden)), "hidden": roots.hidden}),
        is_seen=sql("fold = hidden" if roots.held_out else "fold <> hidden"),
    )


ONE_ROOT = Roots()
