"""The rows that training reads: each one's node, target, weight, fold and bins, all as numbers."""

import math
from collections.abc import Callable, Mapping, Sequence

from sqlglot import exp

from sqltree.queries.prepare.layout import Layout
from sqltree.sql.build import Expr, Relation, any_of, case, column, columns, named, query, sql

# The fractional parts of its multiples spread more evenly than those of any other number.
GOLDEN_RATIO = (math.sqrt(5) - 1) / 2

# The node of a row that the profile did not allow for.
UNFORESEEN = -1


def staged(keyed: Relation, is_foreseen: Expr | None, values: Sequence[Expr]) -> exp.Query:
    """Start each row at the root, as these columns."""
    node = case([(is_foreseen, sql("0"))], sql(":node", node=UNFORESEEN)) if is_foreseen else 0
    return query(
        "SELECT :node AS node, :selected FROM :keyed AS keyed", node=node, selected=values, keyed=keyed
    )


def merged(rows: Relation, layout: Layout, others: Sequence[Expr]) -> exp.Query:
    """Turn equal rows into one, with their weights added up."""
    return query(
        "SELECT :alike, :amounts FROM :rows AS single_rows GROUP BY :alike",
        alike=[*columns("node", "target"), *others, *layout.features],
        amounts=[named(sql("SUM(:amount)", amount=column(name)), name) for name in layout.amounts],
        rows=rows,
    )


def dealt(order: Sequence[Expr]) -> Expr:
    """Give each row a number from 0 to 1, spread evenly along this order and with no period."""
    place = sql("ROW_NUMBER() OVER (ORDER BY :first)", first=order[0])
    place.args["order"].set("expressions", [exp.Ordered(this=key, nulls_first=True) for key in order])
    return sql(":place * :golden - FLOOR(:place * :golden)", place=place, golden=GOLDEN_RATIO)


def at_roots(
    rows: Relation,
    layout: Layout,
    constants: Callable[[Mapping[str, Sequence[int]]], exp.Query],
    hidden: Sequence[int],
    held_out: bool,
    needs_feature: bool,
) -> Relation:
    """Start a tree for each `hidden` fold, with that fold's rows if `held_out`, or else the others'."""
    if needs_feature:
        known = any_of(sql(":key IS NOT NULL", key=field.value()) for field in layout.keys)
        rows = query("SELECT * FROM :rows AS staged WHERE :known", rows=rows, known=known)
    if not hidden:
        return rows
    return query(
        "SELECT root AS node, :carried FROM :rows AS staged CROSS JOIN :trees AS trees WHERE :is_seen",
        carried=layout.carried,
        rows=rows,
        trees=constants({"root": range(len(hidden)), "hidden": hidden}),
        is_seen=sql("fold = hidden" if held_out else "fold <> hidden"),
    )
