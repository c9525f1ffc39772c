"""What each node holds in all, and what its answer costs on rows that it was not trained on.

Doubles add up exactly, in any order, while they are whole numbers with a sum below 2^53. So every amount
is scaled and rounded before it is summed.
"""

from sqlglot import exp

from sqltree.queries.prepare.source import Relation
from sqltree.queries.prepare.staging import Layout
from sqltree.sql.build import Expr, column, query, sql


def class_totals(rows: Relation, layout: Layout) -> exp.Query:
    """Rows: slot, class, staged rows, and the sum of each of the layout's amounts."""
    return query(
        "SELECT slot, y, COUNT(*), :amounts FROM :rows AS r GROUP BY slot, y",
        amounts=_amounts(layout),
        rows=rows,
    )


def moments(rows: Relation, layout: Layout, scales: Relation, magnifier: float, finer: float) -> exp.Query:
    """Rows: slot, least and greatest y, the exact sums of z and z², staged rows, and the layout's amounts.

    z is y on its slot's scale, which `scales` gives as `origin` and `inverse_span`.
    """
    return query(
        """
        SELECT slot, MIN(y), MAX(y), :first, :second, COUNT(*), :amounts
        FROM (SELECT *, z * :weight * :magnifier AS s, z * z * :weight * :magnifier AS q
              FROM (SELECT r.*, :z AS z FROM :rows AS r JOIN :scales AS n ON r.slot = n.slot) AS scaled
        ) AS weighted GROUP BY slot
        """,
        z=sql("(y - origin) * inverse_span"),
        weight=layout.weight,
        magnifier=magnifier,
        first=_exact_sum(column("s"), finer),
        second=_exact_sum(column("q"), finer),
        amounts=_amounts(layout),
        rows=rows,
        scales=scales,
    )


def losses(
    rows: Relation, weight: Expr, probes: Relation, inverse_span: float | None, magnifier: float, finer: float
) -> exp.Query:
    """Rows: probe, and the exact sums of the loss and of its square, were `answer` given to its `slot`.

    The loss is 1 for a wrong class. With an `inverse_span` it is the squared error, on that scale.
    """
    error = sql("(y - answer) * :scale", scale=inverse_span or 1.0)
    loss = sql(":error * :error", error=error) if inverse_span else sql("CAST(y <> answer AS INT)")
    return query(
        """
        SELECT probe, :first, :second
        FROM (SELECT probe, loss * weight AS s, loss * loss * weight AS q
              FROM (SELECT probe, :loss AS loss, :weight * :magnifier AS weight
                    FROM :rows AS r JOIN :probes AS p ON r.slot = p.slot) AS scored
        ) AS weighted GROUP BY probe
        """,
        loss=loss,
        weight=weight,
        magnifier=magnifier,
        first=_exact_sum(column("s"), finer),
        second=_exact_sum(column("q"), finer),
        rows=rows,
        probes=probes,
    )


def _exact_sum(value: Expr, finer: float) -> list[Expr]:
    """The sum of the whole parts, and the sum of the rest in units of 1 / `finer`."""
    rest = sql("SUM(FLOOR((:x - FLOOR(:x)) * :finer))", x=value, finer=finer)
    return [sql("SUM(FLOOR(:x))", x=value), rest]


def _amounts(layout: Layout) -> list[Expr]:
    return [sql("SUM(:amount)", amount=column(name)) for name in layout.amounts]
