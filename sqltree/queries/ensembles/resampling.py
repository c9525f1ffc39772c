"""Drawing rows at random by their values, with arithmetic that gives the same draws on every engine.

Equal rows are merged first, and `units` says how many a merged row stands for. A single row is drawn a
Poisson or Bernoulli number of times. A merged row gets a count with the mean and variance of that many draws,
so that equal rows do not all vanish together.
"""

import math
from collections.abc import Sequence
from itertools import accumulate

from sqlglot import exp

from sqltree.queries.prepare.bins import mixed
from sqltree.sql.build import Expr, Relation, case, integer, query, sql

# A Poisson count with a mean of at most 1 passes this once in ten million draws.
MAX_DRAWS = 9


def with_hash(rows: Relation, values: Sequence[tuple[Expr, float, bool]]) -> exp.Query:
    """Add `hashed`, a number from 1 to 2 that depends on these values alone."""
    own = mixed(values, 2.0**20)
    return query("SELECT merged.*, 1 + :own - FLOOR(:own) AS hashed FROM :rows AS merged", own=own, rows=rows)


def with_draws(rows: Relation, units: Expr, share: float, *, with_replacement: bool) -> exp.Query:
    """Add `draws`: how many of a row's units are in the sample that its `spread` and `phase` stand for."""
    chances = [1 - share]
    if with_replacement:
        chances = [math.exp(-share) * share**k / math.factorial(k) for k in range(MAX_DRAWS)]
    whens = [(sql("luck < :upto", upto=x), integer(k)) for k, x in enumerate(accumulate(chances))]
    return query(
        """
        SELECT lucky.*, CASE WHEN :units = 1 THEN :once
               ELSE :root * :once + FLOOR((:units - :root) * :share + :dither) END AS draws
        FROM (SELECT hashed_rows.*, :spun - FLOOR(:spun) AS luck FROM :rows AS hashed_rows) AS lucky
        """,
        units=units,
        once=case(whens, integer(len(whens))),
        root=sql("FLOOR(SQRT(:units) + :half)", units=units, half=0.5),
        dither=sql("luck * 1024 - FLOOR(luck * 1024)"),
        share=float(share),
        spun=sql("hashed * hashed * spread + phase"),
        rows=rows,
    )


def for_each(rows: Relation, trees: Relation) -> exp.Query:
    """Copy each row for each of the `trees`, with that one's columns."""
    return query(
        "SELECT staged.*, trees.* FROM :rows AS staged CROSS JOIN :trees AS trees", rows=rows, trees=trees
    )


def scaled_amounts(amounts: Sequence[str], kept: Expr) -> list[Expr]:
    """Give the fixed point's columns for so many of a row's units. With one column, that is the units."""
    if len(amounts) == 1:
        return [sql("CAST(:kept AS DOUBLE) AS weight", kept=kept)]
    return [  # in ClickHouse, a new name would hide the column that it replaces
        sql("CEIL(drawn.weight * :kept / drawn.row_count) AS weight", kept=kept),
        sql("CAST(:kept AS DOUBLE) AS row_count", kept=kept),
    ]


def where_some(rows: Relation, values: Sequence[Expr], kept: Expr) -> exp.Query:
    """Give these values of the rows of which some units are `kept`."""
    return query(
        "SELECT :selected FROM :rows AS drawn WHERE :kept > 0", selected=values, rows=rows, kept=kept
    )
